"""A fitted model as one line that, typed in as shown, reproduces its curve."""

import math
from collections.abc import Callable

import numpy as np

from app.core.arrays import Floats
from app.core.equations.program import parameter_nodes
from app.core.features import Feature, Power, scale_of
from app.core.formula import tree
from app.core.formula.grammar import expression
from app.core.inference import stated
from app.core.model import AnyModel, EquationModel, LinearModel
from app.core.table import date_label

DIGITS = 6


def equation(model: AnyModel, position: int) -> str:
    if isinstance(model, LinearModel):
        return _sum_of_terms(model, position)
    right = with_parameters(model, lambda value: f"{value:.{DIGITS + 3}g}")
    return f"{model.target} = {right}"


def with_parameters(model: EquationModel, show: Callable[[float], str]) -> str:
    """An equation's right side, with numbers in place of its parameters."""
    values, changes = model.final.coefficients[:, 0].tolist(), []
    columns = [own.name for own in model.inputs]
    for node, (name, by) in parameter_nodes(expression(model.text), columns):
        numbers = [show(values[slot]) for slot in model.curve.slots(name)]
        if by:
            numbers = [f"{number}*{is_level(model, by, i)}" for i, number in enumerate(numbers)]
        text = signed_sum(numbers)
        changes.append((node, f"({text})" if by or text[0] == "-" else text))
    return tree.substitute(model.text, changes)


def signed_sum(parts: list[str]) -> str:
    """Each part is a product, whose first number may have a sign."""
    signed = (f" - {part[1:]}" if part[0] == "-" else f" + {part}" for part in parts[1:])
    return f"{parts[0] if parts else 0}{''.join(signed)}"


def _sum_of_terms(model: LinearModel, position: int) -> str:
    """In the user's units, unless their terms cancel so heavily that rounding would spoil it."""
    solution = model.final
    shifted, raw = solution.coefficients[:, position], stated(model, position)
    raw[solution.aliased] = 0
    with np.errstate(all="ignore"):
        units = np.array([_size(model, f, with_shift=False) for f in model.features])
        raw_reach = np.abs(raw) @ [_size(model, f, with_shift=True) for f in model.features]
        centred = not raw_reach <= 300 * np.abs(shifted).sum()
        values: Floats = shifted / units if centred else raw
        reach = np.abs(shifted).sum() if centred else raw_reach
        cancellation = reach / solution.frames[model.target].scale / 100
    digits = DIGITS + math.ceil(math.log10(min(max(1.0, cancellation), 1e10)))
    parts = [
        "*".join([f"{values[i]:.{digits}g}", *_factors(model, model.features[i], centred)])
        for i in model.written_order
        if values[i]
    ]
    return f"{model.target} = {signed_sum(parts)}"


def _size(model: LinearModel, feature: Feature, with_shift: bool) -> float:
    size, frames = np.float64(1), model.final.frames
    for power in feature.powers:
        shift = abs(frames[power.variable.text].shift) if with_shift and power.centred else 0
        size *= np.float64(scale_of(power, frames) + shift) ** power.exponent
    return float(size)


def _factors(model: LinearModel, feature: Feature, centred: bool) -> list[str]:
    factors = [is_level(model, category, level) for category, level in feature.cell]
    return factors + [_power(model, power, centred and power.centred) for power in feature.powers]


def is_level(model: AnyModel, category: str, level: int) -> str:
    levels = model.levels[category]
    label = levels.labels[level]
    is_number = levels.values is not None and not _is_date(model, category)
    return f"({operand(category)} == {label if is_number else tree.quote_text(label)})"


def _power(model: LinearModel, power: Power, centred: bool) -> str:
    text, knots, position = power.variable
    if knots:
        return f"spline({text}, {len(knots) - 1})[{position + 1}]"
    base = operand(text)
    if centred and (shift := model.final.frames[text].shift):
        origin = f"{'-' if shift > 0 else '+'} {abs(shift):.15g}"
        base = (
            f'({base} - "{date_label(shift)}")' if _is_date(model, text) else f"({base} {origin})"
        )
    return base if power.exponent == 1 else f"{base}^{power.exponent}"


def operand(text: str) -> str:
    return text if isinstance(expression(text), tree.Name | tree.Call) else f"({text})"


def _is_date(model: AnyModel, text: str) -> bool:
    return any(own.type == "date" and tree.quote(own.name) == text for own in model.inputs)
