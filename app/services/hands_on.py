"""A candidate with other values of its parameters: for trying by hand, and for loss surfaces."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import BaseModel, Field

from app.core.arrays import Floats, finite
from app.core.model import AnyModel, LinearModel
from app.core.raw_units import RawUnits
from app.core.sample import Block
from app.core.spec import Strict
from app.errors import ConflictError, SpecError, suggestion
from app.services.models import open_candidate
from app.services.plots import RunRows, Scatter, fit_scatter, open_rows
from app.services.runs import get_header
from app.services.workspace import Workspace

MOST_PARAMETERS = 30
MOST_RESIDUALS = 300


class TrialRequest(Strict):
    """Parameters that are left out keep their fitted values. `x` is the input to draw against."""

    parameters: dict[str, float] = Field(default_factory=dict)
    candidate: int | None = Field(None, ge=0)
    x: str | None = None


class Trial(BaseModel):
    """`sse` is over `n` training rows: all, or a sample. `fitted` is for the first of those."""

    sse: float | None
    n: int
    curves: list[list[float | None]]
    fitted: list[float | None]


@dataclass
class Bench:
    """The scored fit, on the training rows that the run's charts show."""

    rows: RunRows
    model: AnyModel
    position: int

    def __post_init__(self) -> None:
        self._solution = self.model.scored or self.model.final
        train = self.rows.numbers[~self.rows.is_test]
        self.block = Block(self.rows.table, train, len(train), self.model.weights)
        self.is_sample = len(train) < self.rows.n_train

    @cached_property
    def _from_raw(self) -> Floats:
        if not isinstance(self.model, LinearModel):
            return np.eye(len(self.model.names))
        return RawUnits(self.model.features, self.model.levels, self._solution).from_raw()

    @cached_property
    def fitted(self) -> Floats:
        """The candidate's own parameters."""
        solution = self._solution
        if solution.stated is not None:
            return solution.stated[:, self.position]
        return np.linalg.solve(self._from_raw, solution.coefficients[:, self.position]).astype(
            float
        )

    def vector(self, parameters: dict[str, float]) -> Floats:
        theta = self.fitted.copy()
        for name, value in parameters.items():
            if name not in self.model.names:
                message = f"no parameter `{name}`; {suggestion(name, self.model.names)}"
                raise SpecError("parameters", message)
            theta[self.model.names.index(name)] = value
        return theta

    @np.errstate(all="ignore")
    def values(self, thetas: Floats) -> Floats:
        """(thetas, rows), on the fitted scale."""
        return self.model.values(self._solution, self._from_raw @ thetas.T, self.block)

    @np.errstate(all="ignore")
    def sse(self, thetas: Floats) -> Floats:
        target = self.block.values(self.model.target)
        parts = np.array_split(thetas, len(thetas) // 64 + 1)
        return np.concatenate([self.block.total((self.values(own) - target) ** 2) for own in parts])

    def scatter(self, theta: Floats, x: str | None) -> Scatter | None:
        """The points and curves for these parameters, with the residuals of the first rows."""
        solution = self._solution.model_copy(
            update={"coefficients": self._from_raw @ theta[:, None]}
        )
        fields = {name: getattr(self.model, name) for name in type(self.model).model_fields}
        fields.update(final=solution, scored=None)
        changed = type(self.model).model_construct(**fields)
        if scatter := fit_scatter(self.rows, changed, 0, x):
            fitted = self.values(theta[None])[0, :MOST_RESIDUALS]
            scatter.fitted = self.model.transform.back_transform(fitted)
        return scatter


def try_parameters(workspace: Workspace, run_id: str, request: TrialRequest) -> Trial:
    opened = open_candidate(workspace, run_id, request.candidate)
    model = opened.model
    if model is None or len(model.names) > MOST_PARAMETERS:
        raise ConflictError(
            f"Only a fitted model of up to {MOST_PARAMETERS} parameters can be tried."
        )
    if (rows := open_rows(workspace, get_header(workspace, run_id), model)) is None:
        raise ConflictError(
            "The run's dataset has been deleted, so there are no rows to try it on."
        )
    bench = Bench(rows, model, opened.position)
    theta = bench.vector(request.parameters)
    scatter = bench.scatter(theta, request.x)
    return Trial(
        sse=finite(bench.sse(theta[None])[0]),
        n=bench.block.size,
        curves=[[*map(finite, curve.y)] for curve in scatter.curves] if scatter else [],
        fitted=[*map(finite, scatter.fitted)] if scatter else [],
    )
