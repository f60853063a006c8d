"""Bounds on what one run may ask for. Each is also a setting."""

from pydantic import BaseModel, PositiveInt


class Limits(BaseModel):
    max_formula_length: PositiveInt = 200_000
    max_nesting: PositiveInt = 50
    max_degree: PositiveInt = 100
    max_terms: PositiveInt = 10_000
    max_candidates: PositiveInt = 10_000
    max_folds: PositiveInt = 1_000
