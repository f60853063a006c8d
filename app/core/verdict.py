"""The run's result in one sentence."""

from app.core.results import Candidate, Summary


def number(value: float, digits: int = 4) -> str:
    """A value for reading, with no exponent for everyday sizes."""
    is_whole = abs(value) >= 10**digits or abs(value) >= max(10 ** (digits - 1), 10_000)
    if is_whole and abs(value) < 1e9:
        return f"{value:,.0f}"
    return f"{value:.{digits}g}".replace("e+0", "e").replace("e-0", "e-").replace("e+", "e")


def setting_name(name: str) -> str:
    return "λ" if name == "lambda" else name


def describe_settings(settings: dict[str, float]) -> str:
    return ", ".join(f"{setting_name(name)} = {number(value)}" for name, value in settings.items())


def describe(candidate: Candidate, among: list[Candidate]) -> str:
    """The shortest name that tells a candidate from the others."""
    if candidate.step:
        return candidate.step
    if candidate.settings and among[0].item == among[-1].item and len(among) > 1:
        return describe_settings(candidate.settings)
    name = (
        f"`{candidate.formula}`" if "`" not in candidate.formula else f"`` {candidate.formula} ``"
    )
    if (method := candidate.spec["solver"]["method"]) != "exact":
        name += f" by {method}"
    if penalty := candidate.spec["penalty"]:
        return f"{name} with {penalty['kind'].replace('_', ' ')} λ = {number(penalty['lambda'])}"
    return name


def verdict(candidates: list[Candidate], summary: Summary) -> str:
    if summary.selected is None or summary.best is None:
        if any(candidate.train for candidate in candidates):
            return "No candidate could be scored on held-out rows; each has a note that says why."
        return "No candidate could be fitted; each has a note that says why."
    chosen = candidates[summary.selected]
    name = describe(chosen, candidates)
    if name == describe_settings(chosen.settings):
        name = f"The model with {name}"
    scores = {"cross-validation": chosen.cv, "test": chosen.test, "training": chosen.train}
    (first, value), *others = [(k, number(score.rmse)) for k, score in scores.items() if score]
    figures = f"{first} RMSE {value}" + "".join(f", {part} {rmse}" for part, rmse in others)
    if summary.chosen_by == "aic":
        lead = "has the lowest AIC, with" if len(candidates) > 1 else "has"
        return f"{name} {lead} {figures}; no rows were held out to show how it does on new data."
    if len(candidates) == 1:
        return f"{name} has {figures}."
    reason = "should hold up best on new data"
    if summary.selected != summary.best:
        reason = "is the simplest model that ties with the best on held-out rows"
    elif summary.chosen_by == "test":
        reason = "does best on the test rows"
    marks = [str(candidate.diagnosis) for candidate in candidates]
    counts = [(marks.count(f"{side}fitting"), side) for side in ("under", "over")]
    rest = " and ".join(f"{n:,} {side}fit{'s' * (n == 1)}" for n, side in counts if n)
    return f"{name} {reason} ({figures})" + (f"; of the others, {rest}." if rest else ".")
