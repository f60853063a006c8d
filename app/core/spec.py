"""The spec of a run: one model, from the request down to the engine."""

import math
from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property
from typing import Annotated, Any, Literal, Self, get_origin

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    StrictBool,
    StrictInt,
    Tag,
    model_validator,
)

from app.core.arrays import Floats, Integers
from app.errors import SpecError

# Tags in angle brackets name branches of a union, and are left out of error messages.
Number = Annotated[
    Annotated[StrictInt, Tag("<int>")] | Annotated[float, Field(strict=True), Tag("<float>")],
    Discriminator(lambda value: "<int>" if isinstance(value, int) else "<float>"),
]
Strength = Annotated[float, Field(ge=0, strict=True)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Folds = Annotated[int, Field(ge=2)]
Sweep = dict[str, Annotated[list[Number], Field(min_length=1)]]


class Strict(BaseModel):
    model_config = ConfigDict(
        extra="forbid", allow_inf_nan=False, serialize_by_alias=True, frozen=True
    )

    @classmethod
    def from_pairs(cls, pairs: Iterable[tuple[str, ...]]) -> Self:
        """From names and values as text, where a list's name is repeated."""
        given: dict[str, Any] = {}
        for name, value in pairs:
            field = cls.model_fields.get(name)
            is_list = field and get_origin(field.annotation) is list
            given[name] = [*given.get(name, []), value] if is_list else value
        return cls.model_validate(given)


def _json_type(value: Any) -> str:
    """Picks one branch of a union by the value's shape, so that an error speaks of that branch."""
    if isinstance(value, dict | BaseModel):
        return "<object>"
    if isinstance(value, list):
        return "<list>"
    return "<text>" if isinstance(value, str) else "<number>"


def _by_json_type(expected: str) -> Discriminator:
    return Discriminator(
        _json_type, custom_error_type="shape", custom_error_message=f"Input should be {expected}"
    )


class Penalty(Strict):
    kind: Literal["ridge", "lasso", "elastic_net"]
    strength: Annotated[
        Annotated[Strength, Tag("<number>")]
        | Annotated[list[Strength], Field(min_length=1), Tag("<list>")]
        | Annotated[Literal["auto"], Tag("<text>")],
        _by_json_type('a number, a list of numbers or "auto"'),
    ] = Field("auto", alias="lambda")
    l1_ratio: float = Field(0.5, ge=0, le=1, description="Read only by the elastic net.")
    standardize: StrictBool = True
    exempt: list[str] = []


class Weights(Strict):
    value: str
    kind: Literal["precision", "count", "sd"] = "precision"


class FractionHoldout(Strict):
    fraction: float = Field(0.2, gt=0, lt=1)
    seed: Seed = 0


class ColumnHoldout(Strict):
    column: str
    value: Annotated[
        Annotated[StrictBool | Number, Tag("<number>")] | Annotated[str, Tag("<text>")],
        _by_json_type("text or a number"),
    ]


class DatasetHoldout(Strict):
    dataset: str


def _holdout_kind(value: Any) -> str | None:
    if not isinstance(value, dict | BaseModel):
        return None
    keys = dict(value).keys()
    if "dataset" in keys:
        return "<dataset>"
    return "<column>" if keys & {"column", "value"} else "<fraction>"


Holdout = Annotated[
    Annotated[FractionHoldout, Tag("<fraction>")]
    | Annotated[ColumnHoldout, Tag("<column>")]
    | Annotated[DatasetHoldout, Tag("<dataset>")],
    Discriminator(
        _holdout_kind,
        custom_error_type="shape",
        custom_error_message='Input should be {"fraction"}, {"column", "value"} or {"dataset"}',
    ),
]


class RandomFolds(Strict):
    kind: Literal["kfold"]
    folds: Folds | None = None
    seed: Seed = 0


class LeaveOneOut(Strict):
    kind: Literal["loo"]


class ColumnFolds(Strict):
    kind: Literal["column", "group", "time"]
    column: str
    folds: Folds | None = None
    seed: Seed = Field(0, description="Read only by `group`.")


CrossValidation = Annotated[RandomFolds | LeaveOneOut | ColumnFolds, Field(discriminator="kind")]


class ExactSolver(Strict):
    method: Literal["exact"] = "exact"


class GuessSolver(Strict):
    method: Literal["guess"]
    at: dict[str, float] = {}


class Range(Strict):
    """`to` is excluded."""

    start: float = Field(alias="from", gt=-1e150)
    to: float = Field(lt=1e150)
    step: float = Field(gt=1e-150)

    @model_validator(mode="after")
    def _rises(self) -> "Range":
        if self.to <= self.start:
            raise ValueError("should have `to` above `from`")
        return self

    @cached_property
    def count(self) -> int:
        start, to, step = (Fraction(str(value)) for value in (self.start, self.to, self.step))
        return max(math.ceil((to - start) / step - Fraction(1, 10**9)), 1)

    def values(self, places: Integers) -> Floats:
        """Rounded as they would be typed, so that -1 + 16 x 0.05 is -0.2."""
        decimals = max(Fraction(str(own)).denominator for own in (self.start, self.step))
        scale = 10.0 ** len(str(decimals)) * decimals
        values: Floats = self.start + places * self.step
        return np.round(values * scale) / scale if scale < 1e15 else values


class GridSolver(Strict):
    method: Literal["grid"]
    ranges: dict[str, Range] = Field(min_length=1)
    at: dict[str, float] = {}
    tolerance: float | None = Field(None, ge=0)


class CoordinateSolver(Strict):
    method: Literal["coordinate"]
    at: dict[str, float] = {}
    step: float | None = Field(None, gt=0)
    tolerance: float | None = Field(None, ge=0)
    max_steps: int = Field(100_000, ge=0)


class DescentSolver(Strict):
    method: Literal["gradient", "sgd", "adagrad", "adam"]
    at: dict[str, float] = {}
    learning_rate: float | None = Field(None, gt=0)
    standardize: StrictBool = True
    batch_size: int | None = Field(None, ge=1, lt=2**31)
    tolerance: float | None = Field(None, ge=0)
    max_steps: int = Field(10_000, ge=0)


Solver = Annotated[
    ExactSolver | GuessSolver | GridSolver | CoordinateSolver | DescentSolver,
    Field(discriminator="method"),
]
Bounds = dict[str, tuple[float | None, float | None]]


class StandardErrors(Strict):
    kind: Literal["classical", "hc3", "cluster"] = "classical"
    column: str | None = Field(None, exclude_if=lambda column: column is None)

    @model_validator(mode="after")
    def _names_clusters(self) -> "StandardErrors":
        if (self.kind == "cluster") != (self.column is not None):
            raise ValueError("should have a `column` if, and only if, its `kind` is `cluster`")
        return self


class Item(Strict):
    """One formula of a list. A field left out takes the run's value."""

    formula: str
    sweep: Sweep | None = None
    penalty: Penalty | None = None
    start: dict[str, float] | None = None
    bounds: Bounds | None = None
    solver: Solver = ExactSolver()


ListedFormula = Annotated[
    Annotated[str, Tag("<text>")] | Annotated[Item, Tag("<object>")],
    _by_json_type("a formula, or an object with one"),
]


class Search(Strict):
    target: str
    columns: list[str] | None = Field(None, description="By default, the columns of `.`.")
    seconds: float | None = Field(None, gt=0)


class RunSpec(Strict):
    """`test` and `cv` have defaults that depend on the data; null turns them off.

    `yardstick` is a formula that is scored with the others, and so shapes the rows and the folds,
    but is not reported.
    """

    dataset: str
    search: Search | None = None
    formula: (
        Annotated[
            Annotated[str, Tag("<text>")]
            | Annotated[list[ListedFormula], Field(min_length=1), Tag("<list>")],
            _by_json_type("a formula or a list of formulas"),
        ]
        | None
    ) = None
    yardstick: str | None = None
    sweep: Sweep | None = None
    penalty: Penalty | None = None
    start: dict[str, float] | None = None
    bounds: Bounds | None = None
    solver: Solver = ExactSolver()
    test: Holdout | None = None
    cv: CrossValidation | None = None
    select: Literal["simplest_tie", "lowest"] = "simplest_tie"
    where: str | None = None
    exclude_rows: list[Annotated[StrictInt, Field(ge=1)]] = []
    weights: Weights | None = None
    standard_errors: StandardErrors = StandardErrors()

    @model_validator(mode="after")
    def _has_one_task(self) -> "RunSpec":
        if self.formula is None and self.search is None:
            raise SpecError("formula", "this is required, or else `search`")
        for name in (*Item.model_fields, "yardstick") if self.search else ():
            if getattr(self, name) != type(self).model_fields[name].default:
                raise SpecError(name, "a search chooses this itself; leave out one of the two")
        return self
