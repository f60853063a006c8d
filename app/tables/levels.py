"""A column of text as a category: missing markers, and spellings that mean one level."""

import numpy as np
import polars as pl

from app.core.table import Column, ColumnSummary
from app.tables.cells import MISSING_TEXT
from app.tables.distinct import Distinct
from app.tables.receipt import Receipt, choice, excerpt

SHORT_CODE = r"^[A-Z][A-Z0-9]{1,4}$"
WORDS_NOT_CODES = [
    "YES",
    "NO",
    "TRUE",
    "FALSE",
    "ON",
    "OFF",
    "LOW",
    "MID",
    "MED",
    "HIGH",
    "MALE",
    "POS",
    "NEG",
    "PASS",
    "FAIL",
    "OK",
    "GOOD",
    "BAD",
]


def level_keys(spellings: pl.Series) -> pl.Series:
    """Spellings with the same key differ only in case, spacing, a final stop or character forms."""
    narrow = {chr(code + 0xFEE0): chr(code) for code in range(0x21, 0x7F)}
    folded = spellings.str.normalize("NFC").str.replace_many(narrow).str.to_lowercase()
    return folded.str.replace_all(r"\s", "").str.replace(r"(\p{L})\.$", "$1")


def read_category(name: str, text: Distinct, verbatim: bool, receipt: Receipt) -> Column:
    counts = pl.DataFrame({"spelling": text.cells, "count": text.counts}).drop_nulls()
    counts = counts.group_by("spelling").sum()
    counts = counts.sort("count", "spelling", descending=[True, False])
    if verbatim:
        counts = counts.with_columns(level="spelling")
    else:
        counts = _merge_spellings(name, _without_missing(name, counts, receipt), receipt)
    levels = counts["level"].unique().sort()
    places = counts["level"].cast(pl.Enum(levels)).to_physical()
    codes = text.cells.replace_strict(counts["spelling"], places, default=-1, return_dtype=pl.Int32)
    places_of_cells = codes.fill_null(-1).to_numpy()
    known = places_of_cells >= 0
    rows_by_level = np.bincount(places_of_cells[known], text.counts[known])
    commonest = np.argsort(-rows_by_level, kind="stable")[:5]
    summary = ColumnSummary(
        name=name,
        type="category",
        missing=int(text.counts[~known].sum()),
        n_levels=len(levels),
        common_levels=[level[:80] for level in levels.gather(commonest)],
        mean_length=levels.str.len_chars().sum() / max(len(levels), 1),
    )
    return Column(summary, places_of_cells[text.index], levels.to_list)


def _without_missing(name: str, counts: pl.DataFrame, receipt: Receipt) -> pl.DataFrame:
    is_marker = counts["spelling"].is_in(MISSING_TEXT)
    if "NA" in counts["spelling"] and _are_codes(counts.filter(~is_marker)):
        is_marker &= counts["spelling"] != "NA"
        message = "`NA` is kept as a level, since the others are short codes like it."
        receipt.about(name, "na_is_level", message, choice("Treat NA as missing", missing=["NA"]))
    if is_marker.any():
        markers = ", ".join(map(excerpt, counts["spelling"].filter(is_marker).sort()))
        fix = choice("Keep as written", verbatim=[name])
        receipt.about(name, "missing_markers", f"{markers} among the text is read as missing.", fix)
    return counts.filter(~is_marker)


def _are_codes(counts: pl.DataFrame) -> bool:
    spellings = counts["spelling"].str.normalize("NFKC").str.strip_suffix(".")
    coded = counts["count"].filter(spellings.str.contains(SHORT_CODE)).sum()
    are_short = spellings.str.to_uppercase().str.contains(SHORT_CODE).sum() >= 0.75 * len(spellings)
    are_words = spellings.str.to_uppercase().is_in(WORDS_NOT_CODES).all()
    return coded > counts["count"].sum() / 2 and are_short and not are_words


def _merge_spellings(name: str, counts: pl.DataFrame, receipt: Receipt) -> pl.DataFrame:
    """Each level takes its commonest spelling."""
    neat = counts["spelling"].str.normalize("NFC").str.replace_all(r"\s+", " ")
    counts = counts.with_columns(neat=neat, key=level_keys(neat))
    counts = counts.with_columns(level=pl.col("neat").first().over("key"))
    merged = counts.filter(pl.col("key").is_duplicated() & ~pl.col("key").is_first_distinct())
    if len(merged):
        pairs = merged.select("spelling", "level").head(3).rows()
        examples = ", ".join(
            f"{excerpt(spelling)} into {excerpt(level)}" for spelling, level in pairs
        )
        more = f" and {len(merged) - 3:,} more" if len(merged) > 3 else ""
        message = f"merged levels that differ only in case or spacing: {examples}{more}."
        receipt.about(name, "merged_levels", message, choice("Keep them apart", verbatim=[name]))
    return counts
