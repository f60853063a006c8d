"""Turn a plan's families into learners that share one basis."""

import math
from dataclasses import dataclass, field

import numpy as np

from app.core.arrays import Floats
from app.core.design import Design, Knots, build_design
from app.core.equations.curve import Curve
from app.core.equations.learner import EquationLearner
from app.core.families import AUTO_PATH_LENGTH, Family
from app.core.features import ONES, Basis, Feature, plain, scale_of
from app.core.formula.expressions import columns_in
from app.core.formula.grammar import expression
from app.core.formula.tree import quote
from app.core.linear import LeastSquares, LinearProblem
from app.core.notes import Note
from app.core.penalised import Penalised, auto_path, supporting_features
from app.core.plan import Plan
from app.core.sample import Passes
from app.core.spec import ExactSolver
from app.core.survey import Extent, spline_knots, survey_extents
from app.core.watch.solved import ExactLearner, Solved

LARGEST_EXPONENT = 450  # of two: the square of a larger value, summed over rows, could overflow


@dataclass
class Entry:
    """A learner, and the places of its candidates along its family's λ path."""

    family: int
    exact: ExactLearner
    places: list[int]
    watched: Solved | None = None

    @property
    def learner(self) -> ExactLearner | Solved:
        return self.watched or self.exact


@dataclass
class Lineup:
    """`unfit` and `notes` are by family."""

    plan: Plan
    passes: Passes
    unfit: dict[int, Note] = field(init=False)
    notes: dict[int, list[Note]] = field(init=False)
    extents: dict[str, Extent] = field(init=False)
    basis: Basis = field(init=False)
    entries: list[Entry] = field(init=False)

    def __post_init__(self) -> None:
        plan = self.plan
        self.unfit = dict(plan.unfit)
        families = {i: f for i, f in enumerate(plan.families) if i not in self.unfit}
        texts = self._numeric_texts(list(families.values()))
        self.extents = survey_extents(plan.sample, plan.split.final, texts)
        self._frames = {text: extent.frame for text, extent in self.extents.items()}
        splines = {
            (f.text, f.order)
            for fam in families.values()
            for f in fam.factors
            if f.kind == "spline"
        }
        knots = {key: spline_knots(plan.sample, plan.split.final, *key) for key in splines}
        self.notes = {
            i: family.notes + self._coding_notes(family, knots) for i, family in families.items()
        }

        linear = {i: family for i, family in families.items() if not family.program}
        designs = [d for i, family in linear.items() for d in self._designs(i, family, knots)]
        features: list[Feature] = [ONES]
        for _, design, penalised, _ in designs:
            features += supporting_features(design) if penalised else design.features
        features += [plain(family.target.text) for family in families.values()]
        features.append(plain(plan.families[0].target.response))
        self.basis = Basis(list(dict.fromkeys(features)), self._frames, plan.levels)

        positions = {feature: i for i, feature in enumerate(self.basis.features)}
        if (
            plan.split.has_test and not plan.split.refit_on_all
        ):  # a test row's target may have no log
            targets = (family.target for family in families.values() if family.target.steps)
            self.basis.optional = list({positions[plain(target.text)] for target in targets})
        self.entries = []
        for i, design, penalised, places in designs:
            family, weighted = families[i], plan.spec.weights is not None
            problem = LinearProblem(design, family.target, self.basis, positions, weighted)
            penalty = family.penalty if penalised else None
            learner = Penalised(problem, penalty) if penalty else LeastSquares(problem)
            self.entries.append(Entry(i, learner, places))
        for i, family in families.items():
            if family.program:
                curve, frame = Curve(family.program, plan.levels), self._frames[family.target.text]
                self.entries.append(
                    Entry(i, EquationLearner(family, curve, plan.sample, frame, self.passes), [0])
                )
        for entry in self.entries:
            if not isinstance(solver := families[entry.family].solver, ExactSolver):
                entry.watched = Solved(entry.exact, solver, plan.sample)

    def settle_paths(self, training_factor: Floats) -> dict[int, list[float]]:
        """Give each penalised learner its values of λ, and return them for each item."""
        families, paths = self.plan.families, {}
        learners: dict[int, list[tuple[Penalised, list[int]]]] = {f.item: [] for f in families}
        for entry in self.entries:
            if isinstance(entry.exact, Penalised):
                learners[families[entry.family].item].append((entry.exact, entry.places))
        for item, family in {family.item: family for family in families}.items():
            if family.penalty is None:
                continue
            path = _listed_strengths(family)
            if path is None:
                path = auto_path([own for own, _ in learners[item]], training_factor).tolist()
            paths[item] = path
            for learner, places in learners[item]:
                learner.strengths = np.array(path)[places]
        return paths

    def _numeric_texts(self, families: list[Family]) -> list[str]:
        table, weights = self.plan.sample.table, self.plan.spec.weights
        names = columns_in(expression(weights.value), table) if weights else []
        texts = [self.plan.families[0].target.response]
        for family in families:
            texts += [family.target.text, *(f.text for f in family.factors if f.kind != "category")]
            names += family.inputs
        texts += [quote(n) for n in dict.fromkeys(names) if table.columns[n].type != "category"]
        return list(dict.fromkeys(texts))

    def _designs(
        self, index: int, family: Family, knots: Knots
    ) -> list[tuple[int, Design, bool, list[int]]]:
        """A λ of zero is plain least squares, so a path may need two designs."""
        listed = _listed_strengths(family)
        is_penalised = [True] * AUTO_PATH_LENGTH if listed is None else [v > 0 for v in listed]
        designs = []
        for penalised in sorted(set(is_penalised)):
            exempt = family.exempt if penalised else None
            design = build_design(family.terms, self.plan.levels, knots, exempt)
            if any(self._log_size(f) > LARGEST_EXPONENT for f in design.features):
                message = "Not fitted: its powers are too large for floating point; lower them."
                self.unfit[index] = Note(code="overflow", message=message)
                return []
            places = [i for i, own in enumerate(is_penalised) if own == penalised]
            designs.append((index, design, penalised, places))
        return designs

    def _log_size(self, feature: Feature) -> float:
        """Centred powers are at most 1. The others can be as large as their input's offset."""
        total = 0.0
        for power in feature.powers:
            extent = self.extents[power.variable.text]
            if not (power.centred or power.variable.knots):
                size = max(-extent.low, extent.high) / scale_of(power, self._frames)
                total += power.exponent * math.log2(max(size, 1))
        return total

    def _coding_notes(self, family: Family, knots: Knots) -> list[Note]:
        notes = []
        for factor in family.factors:
            if factor.kind == "category" and len(self.plan.levels[factor.text].labels) == 1:
                message = f"`{factor.label}` has only one level in these rows, so it adds nothing."
                notes.append(Note(code="single_level", message=message))
            if (
                factor.kind == "spline"
                and (df := len(knots[factor.text, factor.order]) - 1) < factor.order
            ):
                message = (
                    f"`{factor.label}` has {df} degrees of freedom: ties put knots at its ends."
                )
                notes.append(Note(code="fewer_knots", message=message))
        return notes


def _listed_strengths(family: Family) -> list[float] | None:
    """The values of λ, or None if they are left to the data. No penalty is a λ of zero."""
    strength = family.penalty.strength if family.penalty else 0.0
    if isinstance(strength, str):
        return None
    return strength if isinstance(strength, list) else [strength]
