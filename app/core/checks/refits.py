"""The specs of runs that deal with a finding."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from app.core.checks.subject import Subject
from app.core.equations.catalogue import for_each_level
from app.core.formula.terms import Term
from app.core.formula.writing import write_formula
from app.core.notes import Refit


@dataclass
class Refits:
    subject: Subject

    def changing(self, label: str, **fields: Any) -> Refit:
        return Refit(label=label, spec=self.subject.candidate.spec | fields)

    def beside(self, label: str, terms: Iterable[Term], target: str | None = None) -> Refit | None:
        """The new formula with the old one, so that held-out rows show whether it helps."""
        if self.subject.family.program:
            return None
        formulas = [self.subject.candidate.formula, self._formula(terms, target)]
        return self.changing(label, formula=formulas)

    def instead(self, label: str, terms: list[Term]) -> Refit | None:
        if not any(terms):
            return None
        penalty = self.subject.candidate.spec["penalty"]
        penalty = penalty and penalty | {"lambda": "auto", "exempt": []}
        return self.changing(label, formula=self._formula(terms), penalty=penalty)

    def for_each_level(self, category: str) -> Refit | None:
        """An equation, beside the same with each parameter fitted for each level."""
        family = self.subject.family
        if not family.program or any(by for _, by in family.program.parameters):
            return None
        columns = self.subject.plan.sample.table.columns
        split = for_each_level(family.program.text, category, columns)
        formulas = [family.formula, f"{family.target.text} = {split}"]
        return self.changing(f"Fit a curve for each {category}", formula=formulas)

    def with_ridge(self) -> Refit | None:
        if self.subject.family.program:
            return None
        formula = self.subject.candidate.formula
        both = [formula, {"formula": formula, "penalty": {"kind": "ridge"}}]
        refit = self.changing("Compare with ridge", formula=both)
        if refit.spec["cv"] is None or refit.spec["cv"]["kind"] == "loo":
            del refit.spec["cv"]  # the default folds suit ridge at any size
        return refit

    def _formula(self, terms: Iterable[Term], target: str | None = None) -> str:
        target = target or self.subject.family.target.text
        return write_formula(target, terms, self.subject.plan.sample.table)
