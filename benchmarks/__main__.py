"""Print the speed table. Exits with 1 if a target is missed."""

import argparse
import secrets
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import (
    checking,
    drawn,
    equations,
    fitting,
    glmnet,
    keeping,
    operations,
    pages,
    reading,
    search,
    shapes,
    solvers,
    using,
)
from tests.server import serve

SUITES = {
    "fitting": fitting.races,
    "glmnet": glmnet.races,
    "equations": equations.races,
    "solvers": solvers.races,
    "reading": reading.races,
    "using": using.races,
    "checking": checking.races,
    "search": search.races,
    "shapes": shapes.races,
    "drawn": drawn.races,
    "keeping": keeping.races,
    "pages": pages.races,
    "operations": operations.races,
    "large": operations.large_races,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; all by default")
parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="new each time")
arguments = parser.parse_args()

print(f"Seed {arguments.seed}\n\n| Work | Leastwise | Peer | Its time | Ratio | Target |")
print("|---" * 6 + "|")
all_met = True
with tempfile.TemporaryDirectory() as folder, serve(Path(folder) / "data") as server:
    for name in arguments.suites or SUITES:
        for race in SUITES[name](server, np.random.default_rng(arguments.seed)):
            row, met = race.run()
            print(row, flush=True)
            all_met &= met
sys.exit(not all_met)
