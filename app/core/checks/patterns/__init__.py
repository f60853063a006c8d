"""Patterns that a model leaves in its residuals, sought in a sample of the training rows."""

from app.core.checks.patterns.codes import category_codes
from app.core.checks.patterns.curvature import curvature
from app.core.checks.patterns.hidden import hidden_categories
from app.core.checks.patterns.residuals import Residuals
from app.core.checks.patterns.spread import uneven_spread
from app.core.checks.subject import Subject
from app.core.notes import Note
from app.core.sample import Block


def find_patterns(subject: Subject, block: Block) -> list[Note]:
    """A wrong shape also looks like uneven spread, so that is sought only in its absence."""
    left = Residuals(subject, block)
    shape, codes = hidden_categories(left), category_codes(left)
    shape += filter(None, [curvature(left, set(codes)), *codes.values()])
    return shape or list(filter(None, [uneven_spread(left)]))
