"""Plausible values for an equation's parameters, from its structure and the data's own scales.

Things that are added have like sizes, a function's argument is near 1, and the whole is the size of
the target. In logarithms these are linear equations, and their solution is each parameter's natural
size. Nothing here depends on the units, or knows any particular equation.
"""

from dataclasses import dataclass

import numpy as np

from app.core.arrays import Floats
from app.core.equations.curve import Points
from app.core.equations.program import PERIODS, Op, Program

SIZE_KEEPING = {"abs": 1.0, "sqrt": 0.5}
LOGARITHMS = {"log": np.e, "ln": np.e, "log2": 2.0, "log10": 10.0}


@dataclass
class Roles:
    """By parameter. `positions` are the values at which a sum such as `x - m` passes zero."""

    positions: dict[int, Floats]
    in_waves: set[int]
    phases: set[int]
    growth_bases: dict[int, float]  # for `b^x`: the size of x


class Draws:
    """With `worst_first`, positions are drawn mostly at the first few points."""

    def __init__(self, program: Program, points: Points, worst_first: bool) -> None:
        self._points, self._worst_first = points, worst_first
        self.roles = _find_roles(program, points)
        self.sizes = [_natural_sizes(program, points, by_spread) for by_spread in (False, True)]

    def sample(self, parameter: int, count: int, rng: np.random.Generator) -> Floats:
        """A mixture: mostly near the natural size and positive, and sometimes anything."""

        def sometimes(share: float, special: Floats, usual: Floats) -> Floats:
            return np.where(rng.random(count) < share, special, usual)

        roles, (by_level, by_spread) = self.roles, (own[parameter] for own in self.sizes)
        size = sometimes(0.5, np.full(count, by_spread), np.full(count, by_level))
        decades = sometimes(
            0.6 if self._worst_first else 0.2, rng.uniform(-4, 4, count), rng.normal(0, 0.8, count)
        )
        values: Floats = size * 10**decades * np.where(rng.random(count) < 0.25, -1, 1)
        if parameter in roles.phases:
            return rng.uniform(-np.pi, np.pi, count)
        if parameter in roles.positions:
            seen = roles.positions[parameter]
            anywhere = rng.uniform(seen.min(), seen.max(), count)
            if self._worst_first:
                return sometimes(
                    0.6, rng.choice(seen[:10], count), sometimes(0.6, anywhere, values)
                )
            return sometimes(0.55, sometimes(0.5, rng.choice(seen, count), anywhere), values)
        if parameter in roles.in_waves:
            # Up to a cycle for each two points, whether it is a frequency or a period.
            cycles = rng.uniform(0.2, 0.9 * self._points.size, count) * sometimes(
                0.5, rng.random(count) ** 2, np.ones(count)
            )
            return sometimes(0.8, by_spread * sometimes(0.5, cycles, 1 / cycles), values)
        if parameter in roles.growth_bases:
            rates = 10**decades * rng.choice([-1, 1], count) / roles.growth_bases[parameter]
            values = np.exp(rates.clip(-50, 50))
        return values


def _size(values: Floats, by_spread: bool) -> float:
    values = values[np.isfinite(values)]
    if not len(values) or not (top := np.abs(values).max()):
        return 1.0
    spread, level = np.std(values / top), np.sqrt(np.mean((values / top) ** 2))
    return float(top * (spread if by_spread and spread else level))


def _natural_sizes(program: Program, points: Points, by_spread: bool) -> Floats:
    p = len(program.parameters)
    # A form is a log size: a multiple of each parameter's, then a constant.
    conditions: list[Floats] = []

    def constant(size: float) -> Floats:
        return np.append(np.zeros(p), np.log(size or 1))

    def form(op: Op) -> Floats:
        if op.kind == "parameter":
            return np.where(np.arange(p + 1) == op.detail, 1.0, 0.0)
        if op.kind == "input":
            return constant(_size(points.inputs[op.detail], by_spread))
        if op.kind == "number":
            return constant(abs(op.detail))
        forms = [form(part) for part in op.parts]
        if op.kind == "product":
            product: Floats = np.dot([1 if sign == "*" else -1 for sign in op.detail], forms)
            return product
        if op.kind in {"sum", "min", "max", "test"}:
            sized = [f for f, part in zip(forms, op.parts, strict=True) if part != Op("number", 0)]
            known = min(sized or forms, key=lambda own: np.count_nonzero(own[:-1]))
            conditions.extend(own - known for own in sized)
            return constant(1) if op.kind == "test" else known
        if op.kind == "power":
            if op.parts[1].kind == "number":
                return forms[0] * float(op.parts[1].detail)
            conditions.append(forms[1])
            conditions.append(0.01 * forms[0])  # weakly, since the base may well have units
            return forms[0]
        if op.kind in SIZE_KEEPING:
            return forms[0] * SIZE_KEEPING[op.kind]
        if op.kind in LOGARITHMS and op.parts[0].kind == "parameter":
            return constant(1)
        conditions.append(forms[0])
        return constant(1)

    whole = form(program.root)
    # The target's size counts for less, since a factor with no parameter may be far from 1.
    system = np.nan_to_num([*conditions, 0.1 * (whole - constant(_size(points.target, False)))])
    sizes: Floats = np.exp(np.linalg.lstsq(system[:, :-1], -system[:, -1])[0].clip(-600, 600))
    return sizes


def _find_roles(program: Program, points: Points) -> Roles:
    roles = Roles({}, set(), set(), {})
    for op in program.root.walk():
        if op.kind in PERIODS:
            (argument,) = op.parts
            roles.in_waves |= argument.leaves("parameter")
            if argument.kind == "sum":
                roles.phases |= {own.detail for own in argument.parts if own.kind == "parameter"}
        elif op.kind == "power" and [own.kind for own in op.parts] == ["parameter", "input"]:
            roles.growth_bases[op.parts[0].detail] = _size(points.inputs[op.parts[1].detail], True)
        elif op.kind in {"sum", "test", "min", "max"} and len(op.parts) == 2:
            logged = [own for own in op.parts if own.kind in LOGARITHMS]
            by_kind = {
                o.kind: o.detail
                for o in (own.parts[0] if own in logged else own for own in op.parts)
            }
            if by_kind.keys() == {"input", "parameter"}:
                seen = points.inputs[by_kind["input"]]
                adds = op.kind == "sum" and op.detail[0] == op.detail[1]
                seen = -seen if adds else seen
                seen = LOGARITHMS[logged[0].kind] ** seen if logged else seen
                if np.isfinite(seen).any():
                    roles.positions[by_kind["parameter"]] = seen[np.isfinite(seen)]
    return roles
