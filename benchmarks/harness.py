"""Time a whole HTTP request beside a peer in this process, and check that they agree."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl


@dataclass
class Race:
    """`agree` is given both results, and raises if they differ. `target` is the least speed-up."""

    work: str
    peer_name: str
    target: float
    ours: Callable[[], Any]
    peer: Callable[[], Any]
    agree: Callable[[Any, Any], None]
    repeats: int = 5
    tidy: Callable[[], None] = lambda: None  # runs, untimed, before each of our turns

    def run(self) -> tuple[str, bool]:
        """A row of the report, and whether the target was met."""
        self.agree(self.ours(), self.peer())  # also warms both up
        times = []
        for _ in range(self.repeats):
            self.tidy()
            times.append((_seconds(self.ours), _seconds(self.peer)))
        ours, peer = (statistics.median(own) for own in zip(*times, strict=True))
        met = peer / ours >= self.target
        cells = [self.work, _shown(ours), self.peer_name, _shown(peer), f"{peer / ours:.3g}×"]
        return f"| {' | '.join(cells)} | {self.target:g}×{'' if met else ', missed'} |", met


@dataclass
class Measurement:
    """A figure with no peer, and the most that it may be."""

    work: str
    value: float
    limit: float | None
    unit: str

    def run(self) -> tuple[str, bool]:
        met = self.limit is None or self.value <= self.limit
        target = (
            f"at most {self.limit:g}{self.unit}{'' if met else ', missed'}" if self.limit else ""
        )
        return f"| {self.work} | {self.value:.3g}{self.unit} | | | | {target} |", met


def _seconds(work: Callable[[], Any]) -> float:
    time.sleep(0.2)  # BLAS threads spin for a while after their work, and would slow the other side
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _shown(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.2f} s"


def as_csv(columns: dict[str, Any]) -> bytes:
    return pl.DataFrame(columns).write_csv().encode()
