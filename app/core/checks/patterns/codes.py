"""Whole numbers whose levels follow no order, or that are named as codes are."""

import re

import numpy as np

from app.core.arrays import Floats
from app.core.checks.patterns.residuals import (
    MOST_LEVELS,
    Residuals,
    is_found,
    percent,
)
from app.core.checks.probe import Gain, indicators, powers, ranks
from app.core.formula.terms import Factor
from app.core.formula.tree import quote
from app.core.notes import Note
from app.errors import as_code

CODE_NAME = re.compile(r"(?<![a-z])(id|code|zip|type|category)(?![a-z])|编号|代码|类别", re.I)


def category_codes(left: Residuals) -> dict[str, Note]:
    """By input."""
    named = {quote(own.name) for own in left.subject.model.inputs if own.type == "number"}
    whole = {
        text: values
        for text, values in left.numbers.items()
        if text in named and (values == np.rint(values)).all()
    }
    found = {}
    for text, values in whole.items():
        count = len(np.unique(values))
        if not 3 <= count <= min(MOST_LEVELS, len(values) / 4):
            continue
        gain = left.probe.gain(levels := indicators(values))
        if is_found(gain, len(whole)) and _is_unordered(left, values, levels, gain):
            sign = f"giving each its own level would remove {percent(gain)} of the squared error"
        elif CODE_NAME.search(re.sub("(?<=[a-z])(?=[A-Z])", " ", text)):
            sign = "the model treats them as amounts"
        else:
            continue
        message = f"{as_code(text)} has {count} whole values that look like category codes; {sign}."
        category = Factor("category", text)
        terms = [
            tuple(dict.fromkeys(category if own.text == text else own for own in term))
            for term in left.terms
        ]
        refit = left.refits.beside(f"Treat {text} as a category", terms)
        found[text] = Note(code="category_codes", message=message, refit=refit)
    return found


def _is_unordered(left: Residuals, values: Floats, levels: Floats, gain: Gain) -> bool:
    """False if the levels lie on a smooth or a steady curve."""
    response = left.block.values(left.subject.model.target)
    if abs(ranks(levels @ response / levels.sum(axis=1)) @ ranks(np.unique(values))) > 0.7:
        return False
    smooth = left.probe.gain(powers(values, max(min(len(levels) - 2, 3), 1)))
    return smooth.share < 0.8 * gain.share
