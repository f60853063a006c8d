"""Choose among scored candidates, and mark those that underfit or overfit."""

import math
from collections.abc import Collection

import numpy as np

from app.core import inference
from app.core.arrays import Floats
from app.core.model import AnyModel
from app.core.notes import Note
from app.core.results import Candidate, Summary
from app.core.scoring import Yardstick
from app.core.spec import RunSpec

TIE_LIMIT = 0.1  # of the best MSE: a larger excess is never a tie
SURELY_WORSE = 0.5  # a larger excess is marked even if one wild fold makes its error large

TEST_CHOSE = Note(
    code="test_rows_chose",
    message="With no cross-validation, the test rows chose; so the test score is optimistic.",
)
AIC_UNRELIABLE = Note(
    code="aic_unreliable",
    message="With this many parameters for its rows, AIC favours overfitting; choose with `cv`.",
)


def choose(
    summary: Summary,
    candidates: list[Candidate],
    spec: RunSpec,
    models: dict[int, AnyModel],
    places: dict[int, tuple[int, int]],
    folds: Yardstick | None,
    noise: float,
    eligible: Collection[int] | None,
) -> None:
    """Fill in `summary`. An MSE under `noise` is rounding error, which has no say."""
    by = summary.chosen_by = "cv" if spec.cv else "test" if spec.test else "aic"
    if by == "aic":
        losses = {i: _aic(models[m], k) for i, (m, k) in places.items() if candidates[i].train}
    else:
        scores = {i: candidates[i].score(by) for i in places}
        losses = {i: max(score.mse, noise) for i, score in scores.items() if score}
    among = [i for i in losses if eligible is None or i in eligible]
    if not among:
        return

    def size(index: int) -> float:
        return candidates[index].n_parameters or 0

    def rank(index: int) -> tuple[float, float, int]:
        return losses[index], size(index), index

    summary.best = min(losses, key=rank)
    best = summary.selected = min(among, key=rank)
    if by == "aic":
        if len(among) > 1 and size(best) > models[places[best][0]].n / 2:
            summary.notes.append(AIC_UNRELIABLE)
        return
    if by == "test" and len(candidates if eligible is None else among) > 1:
        summary.notes.append(TEST_CHOSE)
    excess = {i: loss - losses[best] for i, loss in losses.items()}
    margins = dict.fromkeys(losses, 0.0)
    if folds:
        sse = {i: folds.sse[places[i][0]][places[i][1]] for i in losses}
        margins = {i: paired_error(sse[i] - sse[best], folds.fold_weights) for i in losses}
    if folds and spec.select == "simplest_tie":
        tied = [i for i in among if excess[i] <= min(margins[i], TIE_LIMIT * losses[best])]
        summary.selected = min(tied or [best], key=lambda i: (size(i), losses[i], i))
    least, most = TIE_LIMIT * losses[best], SURELY_WORSE * losses[best]
    worse = {i for i in losses if excess[i] > min(max(margins[i], least), most)}
    _diagnose(candidates, losses, worse)


def _diagnose(candidates: list[Candidate], losses: dict[int, float], worse: set[int]) -> None:
    """A candidate overfits if one that fits the training rows less closely clearly beats it."""
    training = {i: own.mse for i in losses if (own := candidates[i].train)}
    lowest_of_looser = math.inf
    for index in sorted(training, key=lambda i: -training[i]):
        if index in worse:
            overfits = losses[index] > (1 + TIE_LIMIT) * lowest_of_looser
            candidates[index].diagnosis = "overfitting" if overfits else "underfitting"
        lowest_of_looser = min(lowest_of_looser, losses[index])


def _aic(model: AnyModel, position: int) -> float:
    """Where AIC does not exist, an exact fit wins, and a fit with no residual df loses."""
    statistics = inference.fit_statistics(model, position)
    if statistics.aic is None:
        return -math.inf if statistics.sigma == 0 else math.inf
    return statistics.aic


def paired_error(sse_differences: Floats, weights: Floats) -> float:
    """The standard error of a difference in pooled MSE, from its parts in each fold.

    With k equal folds this is the SD of their MSE differences over √k.
    """
    folds = np.count_nonzero(weights)
    if folds < 2:
        return 0.0
    deviations = sse_differences - weights * (sse_differences.sum() / weights.sum())
    return float(np.sqrt(folds / (folds - 1) * (deviations @ deviations)) / weights.sum())
