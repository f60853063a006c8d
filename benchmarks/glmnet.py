"""Penalised paths beside R's glmnet, where that is installed."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

from benchmarks.fitting import FIVE_FOLDS, Regression
from benchmarks.harness import Race
from tests.server import Server

# It loads the data once, and then fits whenever it reads a line.
SCRIPT = """
suppressMessages(library(glmnet))
data <- matrix(readBin("table", "double", {n} * ({p} + 1)), {n})
x <- data[, -1]; y <- data[, 1]; input <- file("stdin", "r")
while (length(readLines(input, 1))) {{
  fit <- cv.glmnet(x, y, nfolds = 5, standardize = FALSE)
  cat(format(c(fit$lambda.min, as.vector(coef(fit, "lambda.min"))[-1]), digits = 17), "\\n")
}}
"""


def races(server: Server, rng: np.random.Generator) -> Iterator[Race]:
    probe = ["Rscript", "-e", "library(glmnet)"]
    if shutil.which("Rscript") and not subprocess.run(probe, capture_output=True).returncode:
        for n, p in (1_000_000, 20), (200_000, 100), (200, 10):
            yield from lasso(Regression(server, rng, n, p))


def lasso(made: Regression) -> Iterator[Race]:
    (n, p), penalty = made.x.shape, {"kind": "lasso", "standardize": False}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with tempfile.TemporaryDirectory() as folder:
        np.vstack([made.y, made.x.T]).tofile(Path(folder, "table"))
        Path(folder, "fit.R").write_text(SCRIPT.format(n=n, p=p))
        with subprocess.Popen(["Rscript", "fit.R"], cwd=folder, **pipes) as program:

            def peer():
                print(file=program.stdin, flush=True)
                return [float(own) for own in program.stdout.readline().split()]

            def agree(_, found):
                strength, *slopes = found
                at_best = {"penalty": penalty | {"lambda": strength}, "cv": None, "test": None}
                run = made.server.run(made.dataset, "y ~ .", **at_best)
                assert_allclose(made.slopes(run, 0), slopes, atol=1e-2)  # its tolerance is loose

            yield Race(
                f"lasso, 100 λ, {made.shape}",
                "R's `cv.glmnet`",
                2 if n >= 100_000 else None,
                lambda: made.server.run(made.dataset, "y ~ .", penalty=penalty, **FIVE_FOLDS),
                peer,
                agree,
                repeats=3,
            )
