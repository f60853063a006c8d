"""The steps that a search reports, and what it says of them."""

from dataclasses import dataclass, field
from typing import Any

from app.core.notes import Note, counted
from app.core.results import Candidate, Summary
from app.core.search.atoms import Terms
from app.core.search.climb import EXACT, Climb, Place
from app.core.search.writer import Writer
from app.core.verdict import number

MOST_SHOWN = 12
MOST_PHRASES = 3
AS_GOOD = 1.02  # a smaller model is a step forward if its squared error is within this

OPTIMISTIC = Note(
    code="searched",
    message="The search chose these models by cross-validation, so their cross-validation scores "
    "are optimistic, and their p-values and intervals do not allow for the search.",
)
OUT_OF_TIME = Note(
    code="out_of_time",
    message="The search stopped at its time limit; with more time it may go further, and so a "
    "rerun may differ.",
)
HELD = Note(
    code="inputs_held",
    message="`min` and `max` hold some inputs near their training range, so that one stray row "
    "cannot send a curve far off.",
)


@dataclass
class Step:
    """`item` is a formula with its settings. `loss` is the search's own held-out MSE for it.

    `after` is the step that it builds on. One that is not `vouched` for is never selected.
    """

    item: dict[str, Any]
    phrases: list[str]
    loss: float
    size: float
    after: "Step | None" = field(default=None, repr=False)
    vouched: bool = True


def steps_along(
    climb: Climb, places: list[Place], start: Step, before: Terms, writer: Writer
) -> list[Step]:
    """A place that is no better than the last step is told as part of the next."""
    steps, last = [], start
    phrases = [f"fitting `{climb.target.text}`"] if climb.target.steps else []
    rounding = EXACT * climb.response.var()
    for place in places:
        phrases += [writer.added(place.added)] if place.added else []
        is_smaller = place.size < last.size and place.loss <= max(AS_GOOD * last.loss, rounding)
        if place.terms and (place.loss < last.loss or is_smaller):
            phrases += filter(None, [writer.dropped(before, place.terms)])
            item = {"formula": writer.formula(climb.target, place.terms)}
            if phrases:
                steps.append(last := Step(item, phrases, place.loss, place.size, last))
            phrases, before = [], place.terms
    return _shortened(steps)


def _shortened(steps: list[Step]) -> list[Step]:
    """A long road is told in fewer steps, by joining those that gain least."""

    def gain(at: int) -> float:
        before = steps[at].after
        return before.loss / max(steps[at + 1].loss, 1e-300) if before else 0.0

    while len(steps) > MOST_SHOWN:
        skipped = steps.pop(at := min(range(len(steps) - 1), key=gain))
        steps[at].phrases, steps[at].after = skipped.phrases + steps[at].phrases, skipped.after
    return steps


def tell(steps: list[Step], candidates: list[Candidate]) -> None:
    """Give each candidate its sentence, with the run's own figures."""
    places = {id(step): place for place, step in enumerate(steps)}
    for step, candidate in zip(steps, candidates, strict=True):
        phrases = step.phrases
        if len(phrases) > MOST_PHRASES:
            rest = counted(len(phrases) - MOST_PHRASES + 1, "more change")
            phrases = [*phrases[: MOST_PHRASES - 1], rest]
        what = f"{', '.join(phrases[:-1])} and {phrases[-1]}" if len(phrases) > 1 else phrases[0]
        effect = _effect(candidates[places[id(step.after)]], candidate) if step.after else ""
        candidate.step = f"{what[0].upper()}{what[1:]}{effect}."


def _effect(before: Candidate, after: Candidate) -> str:
    old, new = (own.cv if before.cv or after.cv else own.train for own in (before, after))
    if not (old and new and old.rmse):
        return "" if new else " could not be scored"
    change = 0 if old.r2 == new.r2 == 1 else new.rmse / old.rmse - 1  # rounding is no change
    is_smaller = (after.n_parameters or 0) < (before.n_parameters or 0)
    instead = ", with fewer parameters" * (is_smaller and change > -0.0005)
    if abs(change) < 0.0005:
        return f" left the error as it was{instead}"
    size = "over 99%" if -1 <= change < -0.99 else f"{abs(change):,.{int(abs(change) < 0.02)}%}"
    return f" {'cut' if change < 0 else 'raised'} the error by {size}{instead}"


def verdict(candidates: list[Candidate], summary: Summary, target: str) -> str | None:
    """It leads with the test rows, which the search never saw."""
    if summary.selected is None:
        return summary.verdict
    chosen, linear = candidates[summary.selected], candidates[min(1, len(candidates) - 1)]
    what = f"a model of `{target}` with {number(chosen.n_parameters or 0, 3)} parameters"
    if summary.selected <= 1:
        what = f"the mean of `{target}`" if summary.selected == 0 else "the plain linear model"
    part = "test" if chosen.test else "cv" if chosen.cv else "train"
    own, other = (getattr(candidate, part) for candidate in (chosen, linear))
    against = (
        f", against {number(other.rmse)} for the plain linear model"
        if other and linear is not chosen
        else ""
    )
    chose = (
        f"found nothing that predicts better than {what}"
        if summary.selected <= 1
        else f"chose {what}"
    )
    if chosen.test:
        rows = counted(int(chosen.test.n), "test row")
        error = f"The typical error (RMSE) is {number(own.rmse)}"
        return f"{error} on {rows} that the search never saw{against}. It {chose}."
    score = "cross-validation" if chosen.cv else "training"
    return (
        f"The search {chose}. Its {score} RMSE is {number(own.rmse)}{against}; "
        "with no test rows to judge it, expect somewhat more on new data."
    )
