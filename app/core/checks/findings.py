"""What is wrong with a fit, in plain sentences, each with a refit where one exists.

Each kind is tested at 1% and must also be large enough to matter, so a sound fit stays quiet.
"""

from collections.abc import Iterator

import numpy as np
from scipy import special

from app.core.arrays import Integers
from app.core.checks.giveaways import find_giveaway, near_copies
from app.core.checks.patterns import find_patterns
from app.core.checks.patterns.residuals import ALPHA
from app.core.checks.refits import Refits
from app.core.checks.subject import Subject
from app.core.formula.grammar import expression
from app.core.formula.tree import names_in, quote
from app.core.inference import fit_statistics
from app.core.learning import NO_ROWS
from app.core.notes import Note
from app.core.rows import name_numbers
from app.core.sample import Block
from app.core.verdict import number
from app.errors import as_code, listing

CODES = (
    "gives_target_away",
    "overfitting",
    "influential_rows",
    "hidden_category",
    "curvature",
    "category_codes",
    "uneven_spread",
    "collinearity",
    "error_bars",
)
SAMPLED_ROWS = 2_000  # enough to see any pattern that is large enough to report
MOST_PARAMETERS = 300
OVERFITS = 3.0  # held-out MSE over training MSE
FEW_ROWS = 12
INFLATED = 10.0
MOST_NAMED_ROWS = 10


@np.errstate(all="ignore")
def findings(subject: Subject, extremes: Integers = NO_ROWS) -> list[Note]:
    """`extremes` are rows to weigh for influence, besides the sample."""
    model, sample, split = subject.model, subject.plan.sample, subject.plan.split
    if model.solvers or subject.candidate.train is None:  # residuals say little off the optimum
        return []
    found = [_overfitting(subject), _error_bars(subject)]
    if len(model.names) <= MOST_PARAMETERS:
        rows = sample.some_rows(split.final, SAMPLED_ROWS)
        # Test rows only judge, so they suggest no terms. Copies would vouch for each other.
        training = rows[sample.group[rows] < split.n_training]
        if (twins := sample.table.twins) is not None:
            training = np.sort(training[np.unique(twins[training], return_index=True)[1]])
        weighed = sample.block_of(np.union1d(rows, extremes) if len(extremes) else rows)
        if giveaway := _giveaway(subject, block := weighed.only(training)):
            return [giveaway]
        influential, note = _influential(subject, weighed)
        block = block.only(training[~np.isin(training, influential)])
        found += [note, _collinearity(subject, block)]
        if subject.sigma > 0 and block.size >= max(1.5 * len(model.names), 6):
            found += find_patterns(subject, block)
    return sorted(filter(None, found), key=lambda note: CODES.index(note.code))


def _overfitting(subject: Subject) -> Note | None:
    candidate = subject.candidate
    train, held = candidate.train, candidate.cv or candidate.test
    if not (train and held and subject.sigma > 0) or (subject.is_penalised and subject.is_selected):
        return None
    size = candidate.n_parameters or 0
    # With many rows for each parameter, a gap comes from something else, such as an outlier.
    is_crowded, ratio = size >= 3 and train.n < 20 * size, held.mse / (train.mse or np.nan)
    lost = (train.r2 or 0) - (held.r2 or 0)
    is_loose = is_crowded and ratio > OVERFITS and (lost > 0.3 or ratio > 10 * OVERFITS)
    # A few rows fit any model loosely, the right one too, unless it has far too many terms.
    is_loose &= train.n >= FEW_ROWS or ratio > 100 * OVERFITS
    if not (is_loose or candidate.diagnosis == "overfitting"):
        return None
    message = (
        f"The model overfits: its RMSE is {number(train.rmse)} on the rows it was fitted to, "
        f"and {number(held.rmse)} on held-out rows."
    )
    return Note(code="overfitting", message=message, refit=Refits(subject).with_ridge())


def _error_bars(subject: Subject) -> Note | None:
    statistics, weights = fit_statistics(subject.model, subject.position), subject.model.weights
    if not weights or (reduced := statistics.reduced_chi2) is None or 0.5 < reduced < 2:
        return None
    above = special.chdtrc(statistics.df_residual, reduced * statistics.df_residual)
    if min(above, 1 - above) > ALPHA / 2:
        return None
    cause = "too small, or the model misses something" if reduced > 1 else "too large"
    message = f"Reduced χ² is {number(reduced, 3)}, not about 1, so the error bars are {cause}."
    relative = {"value": f"1/({weights.value})^2", "kind": "precision"}
    refit = Refits(subject).changing("Scale the error bars to the scatter", weights=relative)
    return Note(code="error_bars", message=message, refit=refit)


def _giveaway(subject: Subject, block: Block) -> Note | None:
    """A lone numeric input may well fit exactly, as a conversion table does."""
    model, response = subject.model, subject.model.transform.response
    numeric = [own.name for own in model.inputs if own.type == "number"]
    inputs = {name: block.values(quote(name)) for name in numeric}
    if subject.family.program or len(inputs) < 2:
        return None
    target = block.values(response)
    if exact := find_giveaway(inputs, target):
        names, sign = exact.names, f"{as_code(response)} equals {as_code(exact.relation)}"
    elif len(model.inputs) > 2:
        names = near_copies(inputs, target)
        sign = f"{as_code(response)} rises and falls almost exactly with {listing(names)}"
    else:
        return None
    if not names:
        return None
    message = (
        f"{listing(names)} {'gives' if len(names) == 1 else 'give'} the target away: {sign}. "
        "If that is not known before the target is, these scores will not hold in use."
    )
    terms = [
        term
        for term in subject.family.terms
        if not any(set(names_in(expression(own.text))) & set(names) for own in term)
    ]
    refit = Refits(subject).instead(f"Refit without {', '.join(names)}", terms)
    return Note(code="gives_target_away", message=message, refit=refit)


def _influential(subject: Subject, block: Block) -> tuple[Integers, Note | None]:
    """Outliers that move the fit, and rows so far out that they steer it whatever their error."""
    model, measures, rows = subject.model, subject.measure(block), block.row_numbers
    size = model.final.df[subject.position]
    if (df := model.n - size - 1) < 3:
        return NO_ROWS, None
    # Against the scatter itself: error bars of the wrong size would make every row an outlier.
    scatter = fit_statistics(model, subject.position).reduced_chi2 or 1.0
    squares = np.minimum(measures.standardised**2 / scatter, df + 1 - 1e-9)
    studentised = np.sqrt(squares * df / (df + 1 - squares))
    is_outlier = studentised > -special.stdtrit(df, ALPHA / model.n / 2)
    is_remote = measures.leverage > max(0.6, 6 * size / model.n)
    distance = measures.cooks_distance
    pull = distance / scatter
    found = np.flatnonzero((is_outlier & (pull > 0.2)) | (is_remote & (pull > 1)))
    if not len(found):
        return NO_ROWS, None
    numbers = np.sort(rows[found[np.argsort(-distance[found])[:MOST_NAMED_ROWS]]]) + 1
    named, one = name_numbers(numbers), len(numbers) == 1
    message = (
        f"{named[0].upper()}{named[1:]} {'pulls' if one else 'pull'} the fit far more than the "
        f"others (Cook's distance {'' if one else 'up to '}{number(distance[found].max(), 2)}); "
        f"check {'it' if one else 'them'} for a slip."
    )
    excluded = sorted({*subject.plan.spec.exclude_rows, *numbers.tolist()})
    label = f"Refit without {named if one else 'these rows'}"
    refit = Refits(subject).changing(label, exclude_rows=excluded)
    return numbers - 1, Note(code="influential_rows", message=message, refit=refit)


def _collinearity(subject: Subject, block: Block) -> Note | None:
    """Among different inputs: the powers of one input are collinear by design."""
    texts = list(_distinct_variables(subject))
    if subject.is_penalised or subject.model.final.aliased or not 1 < len(texts) < block.size - 4:
        return None
    correlations = np.corrcoef([block.values(text) for text in texts])
    if not np.isfinite(correlations).all():
        return None
    inflation = np.linalg.inv(correlations + 1e-12 * np.eye(len(texts))).diagonal()
    by_chance = (block.size - 1) / (block.size - len(texts))
    order = np.argsort(-inflation)
    if not (names := [texts[i] for i in order if inflation[i] > INFLATED * by_chance]):
        return None
    who = "can nearly be worked out from other inputs" if len(names) == 1 else "move together"
    message = (
        f"{listing(names)} {who} (variance inflation up to {number(inflation.max(), 3)}), so "
        "single coefficients are unsteady, though predictions for similar rows are not."
    )
    return Note(code="collinearity", message=message, refit=Refits(subject).with_ridge())


def _distinct_variables(subject: Subject) -> Iterator[str]:
    seen: set[str] = set()
    for factor in subject.family.factors:
        names = set(names_in(expression(factor.text)))
        if factor.kind != "category" and not names & seen:
            seen |= names
            yield factor.text
