"""Time a whole HTTP request beside a peer in this process, and check that they agree."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl

from tests.server import Server


@dataclass
class Race:
    """`agree` is given both results, and raises if they differ. `target` is the least speed-up."""

    work: str
    peer_name: str
    target: float | None
    ours: Callable[[], Any]
    peer: Callable[[], Any]
    agree: Callable[[Any, Any], None]
    repeats: int = 5
    calls: int = 1  # in each turn, for work too quick to time once
    tidy: Callable[[], None] = lambda: None  # runs, untimed, before each of our turns

    def run(self) -> tuple[str, bool]:
        """A row of the report, and whether the target was met."""
        self.agree(self.ours(), self.peer())  # also warms both up
        times = []
        for _ in range(self.repeats):
            self.tidy()
            times.append((_seconds(self.ours, self.calls), _seconds(self.peer, self.calls)))
        ours, peer = (statistics.median(own) for own in zip(*times, strict=True))
        met = self.target is None or peer / ours >= self.target
        target = f"{self.target:g}×{'' if met else ', missed'}" if self.target else ""
        cells = [self.work, _shown(ours), self.peer_name, _shown(peer), f"{peer / ours:.3g}×"]
        return f"| {' | '.join(cells)} | {target} |", met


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


def typical_seconds(work: Callable[[], Any]) -> float:
    return statistics.median(_seconds(work, 1) for _ in range(3))


def route_seconds(server: Server, path: str, method: str = "GET", **body: Any) -> float:
    return typical_seconds(lambda: server.http.request(method, path, **body).raise_for_status())


def _seconds(work: Callable[[], Any], calls: int) -> float:
    time.sleep(0.2)  # BLAS threads spin for a while after their work, and would slow the other side
    start = time.perf_counter()
    for _ in range(calls):
        work()
    return (time.perf_counter() - start) / calls


def _shown(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.2f} s"


def as_csv(columns: dict[str, Any]) -> bytes:
    return pl.DataFrame(columns).write_csv().encode()
