"""A random table, however it is saved, reads back the same."""

import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.errors import TableError
from app.tables import grid
from app.tables.sources import delimited as text_source
from tests.fitting import read
from tests.tables.readers import cells_of
from tests.tables.writers import WRITERS, Sample, delimited, random_table, texts

SEEDS = st.integers(0, 10**6)
PIECES = [*',,;\t\n\n\n"#- ', "a", "x y", "1", "2.5", "1,234", "Total", "NA"]
PIECES += ["2024-01-31", "é", "\0", "[{"]


@pytest.mark.parametrize("way", WRITERS)
@settings(max_examples=12)
@given(seed=SEEDS)
def test_each_way_of_saving(way, seed):
    sample = random_table(seed)
    assert cells_of(WRITERS[way](sample)) == sample.as_read()


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk", "big5", "shift_jis", "cp1252"]
)
@settings(max_examples=12)
@given(seed=SEEDS)
def test_each_encoding(encoding, seed):
    sample = random_table(seed, "utf-8" if "utf" in encoding else encoding)
    assert cells_of(delimited(texts(sample), end="\r\n").encode(encoding)) == sample.as_read()


@settings(max_examples=20)
@given(seed=SEEDS)
def test_without_a_header(seed):
    sample = random_table(seed)
    assert list(cells_of(delimited(texts(sample)[1:])).values()) == list(sample.as_read().values())


@pytest.mark.parametrize("way", ["csv", "decimal commas", "json lines", "parquet"])
@given(bits=st.lists(st.integers(0, 2**64 - 1), min_size=3, max_size=8))
@settings(max_examples=20)
def test_floats_round_trip_exactly(way, bits):
    values = [
        v
        for v in struct.unpack(f"{len(bits)}d", struct.pack(f"{len(bits)}Q", *bits))
        if np.isfinite(v)
    ]
    sample = Sample(["x", "y"], [[0.1, *values], [0.25] * (len(values) + 1)])
    assert cells_of(WRITERS[way](sample))["x"] == [0.1, *values]


@pytest.mark.parametrize(
    "way", ["csv", "all quoted", "total", "footnotes", "thousands points", "right aligned"]
)
@settings(max_examples=8)
@given(seed=SEEDS)
def test_batches_and_spilling_change_nothing(way, seed):
    sample = random_table(seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_source, "BATCH_BYTES", 50)
        patch.setattr(grid, "MEMORY_BYTES", 100)
        assert cells_of(WRITERS[way](sample)) == sample.as_read()


@settings(max_examples=150)
@given(st.lists(st.sampled_from(PIECES), max_size=40))
def test_any_text_is_read_or_explained(pieces):
    try:
        table, _ = read("".join(pieces).encode())
    except TableError as fault:
        assert fault.detail
    else:
        assert {len(column.values) for column in table.columns.values()} == {table.n_rows}
