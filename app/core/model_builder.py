"""Build the stored model of each learner."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from app.core.arrays import finite
from app.core.envelope import EnvelopeMaker
from app.core.equations.learner import EquationFit
from app.core.families import Family
from app.core.features import Basis
from app.core.formula.expressions import columns_in
from app.core.formula.grammar import expression
from app.core.formula.target import Target
from app.core.formula.tree import Text, quote, walk
from app.core.learning import Part
from app.core.linear import LinearFit
from app.core.model import AnyModel, EquationModel, Input, LinearModel, Solution
from app.core.plan import Plan
from app.core.sample import Block, Passes
from app.core.sandwich import SandwichMaker
from app.core.solvers.refinement import refine
from app.core.survey import Extent
from app.core.watch.solved import AnyFit

REFINED_CELLS = 50_000  # rows x columns; beyond this, refinement would cost more than the fit


@dataclass
class ModelBuilder:
    """`final` is the part that reported models are fitted to."""

    plan: Plan
    extents: dict[str, Extent]
    final: Part
    passes: Passes
    _log_densities: dict[str, float] = field(default_factory=dict)

    def build(self, family: Family, final: AnyFit, scored: AnyFit | None) -> AnyModel:
        model = self._bare(family, final, scored)
        if isinstance(final, LinearFit) and final.find_shrinkage:
            model.final.shrinkage = final.find_shrinkage()
        if np.isfinite(model.final.coefficients).all():
            model.final.sandwich = self._sandwiches.make(model)
            model.final.envelope = self._envelopes.make(model)
        return model

    @cached_property
    def _sandwiches(self) -> SandwichMaker:
        plan = self.plan
        return SandwichMaker(plan.spec.standard_errors, plan.sample, self.final.groups, self.passes)

    @cached_property
    def _envelopes(self) -> EnvelopeMaker:
        return EnvelopeMaker(self.plan.sample, self.final.groups, self.plan.levels, self.plan.width)

    def _bare(self, family: Family, final: AnyFit, scored: AnyFit | None) -> AnyModel:
        plan = self.plan
        weights, total_weight = plan.spec.weights, float(self.final.factor[0, 0] ** 2)
        weight_columns = columns_in(expression(weights.value), plan.sample.table) if weights else []
        categories = [factor.text for factor in family.factors if factor.kind == "category"]
        shared: dict[str, Any] = dict(  # noqa: C408
            target=family.target.text,
            target_columns=family.target_columns,
            inputs=[self._input(name, family) for name in family.inputs],
            weights=weights,
            weight_inputs=[self._input(name, family) for name in weight_columns],
            levels={text: plan.levels[text] for text in categories},
            strengths=final.strengths,
            n=total_weight if weights and weights.kind == "count" else float(self._n_rows),
            total_weight=total_weight,
            log_density=finite(self._log_density(family.target)),
            scored=scored.solution if scored else None,
        )
        if isinstance(final, EquationFit):
            names, text = final.curve.names, final.curve.program.text
            order = list(range(len(names)))
            return EquationModel.model_construct(
                **shared, names=names, written_order=order, text=text, final=final.solution
            )
        design = final.problem.design
        return LinearModel.model_construct(
            **shared,
            names=design.names,
            written_order=design.written_order,
            features=design.features,
            final=self._refined(final),
        )

    @cached_property
    def _n_rows(self) -> int:
        return self.plan.sample.count(self.final.groups)

    @cached_property
    def _all_rows(self) -> Block:
        sample = self.plan.sample
        return sample.block_of(sample.some_rows(self.final.groups, self._n_rows))

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.plan.sample.table.columns)}

    def _input(self, name: str, family: Family) -> Input:
        kind, place = self.plan.sample.table.columns[name].type, self._places[name]
        if kind == "category":
            written = family.expressions + (family.program.inputs if family.program else [])
            nodes = (node for text in written for node in walk(expression(text)))
            texts = [node.value for node in nodes if isinstance(node, Text)]
            return Input(name=name, type=kind, place=place, compared_with=texts)
        extent = self.extents[quote(name)]
        return Input(name=name, type=kind, place=place, low=extent.low, high=extent.high)

    def _refined(self, fit: LinearFit) -> Solution:
        solution, problem = fit.solution, fit.problem
        features = problem.design.features
        if solution.inverse_factor is None or solution.stated is not None:
            return solution
        if self._n_rows * len(features) > REFINED_CELLS:
            return solution
        basis = Basis(features, solution.frames, problem.basis.levels)
        target = self._all_rows.values(problem.target.text)
        start = solution.coefficients[:, 0]
        high, low = refine(basis, self._all_rows, target, start, solution.inverse_factor)
        return solution.model_copy(update={"coefficients": high[:, None], "corrections": low})

    def _log_density(self, target: Target) -> float:
        """Σ log(√weight x |slope of the transform|); a count instead repeats its row's term."""
        weights = self.plan.spec.weights
        if not (weights or target.steps):
            return 0.0
        if target.text not in self._log_densities:
            total = 0.0
            for block in self.plan.sample.blocks(self.final.groups, 1):
                slopes = target.log_jacobian(block.values(target.response))
                if weights and weights.kind == "count":
                    total += float(block.total(slopes))
                else:
                    total += slopes.sum()
                    total += 0 if block.weights is None else np.log(block.weights).sum() / 2
            self._log_densities[target.text] = float(total)
        return self._log_densities[target.text]
