"""Bounds on what one run may ask for. Each is also a setting."""

from pydantic import BaseModel, PositiveInt


class Limits(BaseModel):
    max_formula_length: PositiveInt = 200_000
    max_nesting: PositiveInt = 50
    max_degree: PositiveInt = 100
    max_terms: PositiveInt = 10_000
    max_levels: PositiveInt = 10_000
    max_candidates: PositiveInt = 10_000
    max_parameters: PositiveInt = 500
    max_grid_points: PositiveInt = 10**8
    max_steps: PositiveInt = 10**6
    max_folds: PositiveInt = 1_000
    max_run_bytes: PositiveInt = 8 * 1024**3
