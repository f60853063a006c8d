"""Check the parts of a spec that name parameters: `start`, `bounds` and `solver`."""

import math
from collections.abc import Collection, Iterable

import numpy as np

from app.core.design import build_design
from app.core.equations.curve import Curve
from app.core.families import Family
from app.core.limits import Limits
from app.core.sample import Sample
from app.core.spec import ExactSolver, GridSolver
from app.core.splits import Split
from app.core.survey import Levels, spline_knots
from app.errors import SpecError, suggestion


def check_parameters(
    families: list[Family], levels: dict[str, Levels], sample: Sample, split: Split, limits: Limits
) -> None:
    """Also leaves each family only the run's values for parameters that it has."""
    given = {
        name: field for f in families for field in ("start", "bounds") for name in getattr(f, field)
    }
    known: dict[str, None] = {}
    placed: dict[str, bool] = {}  # for each name in a solver's `at`, whether some model has it
    solved: list[str] = []
    for family in families:
        if family.program:
            names = Curve(family.program, levels).names
            own = dict.fromkeys([*(p.name for p in family.program.parameters), *names])
            known |= own
            family.start = {k: v for k, v in family.start.items() if k in own}
            family.bounds = {k: v for k, v in family.bounds.items() if k in own}
            _check_bounds(family)
            _check_count(names, limits, "formula", "use categories with fewer levels")
        else:
            family.start, family.bounds = {}, {}
        if not isinstance(solver := family.solver, ExactSolver):
            names = names if family.program else _coefficients(family, levels, sample, split)
            solved += names
            at: dict[str, float] = {}
            for name in sorted(solver.at, key=len):  # a bare name stands for all of its levels
                meant = [own for own in names if name in (own, own.partition("[")[0])]
                placed[name] = placed.get(name) or bool(meant)
                at |= dict.fromkeys(meant, solver.at[name])
            family.solver = solver.model_copy(update={"at": at})
            _check_solver(family, names, limits)
    _check_names((name for name, found in placed.items() if not found), solved, "solver.at")
    for name, field in given.items():
        if not known:
            raise SpecError(field, "this is for equations with `=`; a `~` model needs none")
        _check_names([name], known, field)


def _coefficients(
    family: Family, levels: dict[str, Levels], sample: Sample, split: Split
) -> list[str]:
    splines = ((f.text, f.order) for f in family.factors if f.kind == "spline")
    knots = {key: spline_knots(sample, split.final, *key) for key in splines}
    penalty = family.penalty
    exempt = family.exempt if penalty and penalty.strength not in (0, [0]) else None
    return build_design(family.terms, levels, knots, exempt).names


def _check_names(names: Iterable[str], known: Collection[str], field: str) -> None:
    for name in names:
        if name not in known:
            raise SpecError(field, f"no parameter `{name}`; {suggestion(name, known)}")


def _check_count(names: list[str], limits: Limits, field: str, remedy: str) -> None:
    if len(names) > limits.max_parameters:
        message = f"{len(names):,} parameters is over the limit of {limits.max_parameters:,}"
        raise SpecError(field, f"{message}; {remedy}")


def _check_bounds(family: Family) -> None:
    for name, (low, high) in family.bounds.items():
        low, high = -math.inf if low is None else low, math.inf if high is None else high
        if low > high:
            raise SpecError(
                f"bounds.{name}", f"{low:g} is above {high:g}; give the lower one first"
            )
        if name in family.start and low < high and not low <= family.start[name] <= high:
            message = f"{family.start[name]:g} is outside its bounds, {low:g} to {high:g}"
            raise SpecError(f"start.{name}", message)


def _check_solver(family: Family, names: list[str], limits: Limits) -> None:
    solver, penalty = family.solver, family.penalty
    assert not isinstance(solver, ExactSolver)
    if penalty and penalty.kind != "ridge":
        raise SpecError(
            "solver", f"only `exact` can fit a {penalty.kind} penalty; use ridge or none"
        )
    _check_count(names, limits, "solver", "use `exact`")
    if (steps := getattr(solver, "max_steps", 0)) > limits.max_steps:
        raise SpecError("solver.max_steps", f"{steps:,} is over the limit of {limits.max_steps:,}")
    if isinstance(solver, GridSolver):
        _check_names(solver.ranges, names, "solver.ranges")
        _check_grid(solver, limits.max_grid_points)
    tried = {name: (value, value) for name, value in solver.at.items()}
    for name, own in solver.ranges.items() if isinstance(solver, GridSolver) else ():
        tried[name] = own.start, float(own.values(np.array(own.count - 1)))
    for name, (least, most) in tried.items():
        low, high = family.bounds.get(name) or family.bounds.get(
            name.partition("[")[0], (None, None)
        )
        if (low is not None and least < low) or (high is not None and most > high):
            raise SpecError(
                "solver", f"it would try `{name}` outside its `bounds`; change one of them"
            )


def _check_grid(solver: GridSolver, limit: int) -> None:
    points = math.prod(own.count for own in solver.ranges.values())
    if points <= limit:
        return
    # Share the limit out evenly, from the shortest range up; one that is short enough stays.
    steps, room = {}, limit
    by_length = sorted(solver.ranges.items(), key=lambda pair: pair[1].count)
    for position, (name, own) in enumerate(by_length):
        count = min(own.count, max(int(room ** (1 / (len(by_length) - position))), 1))
        room //= count
        if count < own.count:
            exact = (own.to - own.start) / count
            unit = 10 ** math.floor(math.log10(exact))
            steps[name] = math.ceil(exact / unit - 1e-9) * unit
    remedy = ", ".join(f"{step:g} for `{name}`" for name, step in steps.items())
    message = f"this grid has {points:,} points, over the limit of {limit:,}"
    raise SpecError("solver.ranges", f"{message}; a step of {remedy} would fit", points=points)
