from dataclasses import dataclass

import numpy as np
import pytest

from cellmentor_sc._data.entries import MODEL
from cellmentor_sc._store.codec import Array, Format, Record


@dataclass
class Panel:
    genes: np.ndarray
    weights: np.ndarray
    leader: int
    offsets: np.ndarray | None = None


FIELDS = {
    "genes": Array("genes", ("genes",), str),
    "weights": Array("W", ("genes", 2), least=0),
    "leader": Array("leader", dtype=int, index_of="genes"),
}
FIRST = Format(MODEL, Record(None, Panel, FIELDS))
SECOND = Format(
    MODEL,
    Record(None, Panel, FIELDS | {"offsets": Array("offsets", ("genes",))}),
    [lambda entry: {**entry, "offsets": np.zeros(len(entry["genes"]))}],
)


@pytest.fixture
def entry():
    return FIRST.encode(Panel(np.array(["a", "b", "c"], dtype=object), np.ones((3, 2)), 2)) | {"note": "kept"}


def test_a_field_is_added_through_the_migration_step(entry):
    assert list(SECOND.decode(entry).offsets) == [0, 0, 0]
    updated = SECOND.updated(entry)
    assert (updated["format_version"], updated["note"], entry["format_version"]) == (2, "kept", 1)
    assert list(SECOND.decode(updated | {"offsets": np.arange(3)}).offsets) == [0, 1, 2]
    with pytest.raises(ValueError, match=r"format version 2.*Upgrade"):
        FIRST.decode(updated)
    with pytest.raises(ValueError, match="lacks its field 'offsets'"):
        SECOND.decode(entry | {"format_version": 2})


def test_a_migration_that_fails_names_the_field(entry):
    del entry["genes"]
    with pytest.raises(ValueError, match=r"CellMentor model has something wrong.*'genes'"):
        SECOND.decode(entry)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"genes": ["a", "b"]}, "3 values along 'W', where 'genes' has 2 genes"),
        ({"genes": ["a", "b", "a"]}, "'a' more than once in 'genes'"),
        ({"genes": np.array(["a", None, "c"])}, "array of str in 'genes'"),
        ({"W": np.ones((3, 1))}, "1 values along 'W', where it needs 2"),
        ({"W": [[1, 1], [1], [1, 1]]}, "wrong in 'W'"),
        *(({"W": np.full((3, 2), value)}, "impossible value .* in 'W'") for value in (np.nan, np.inf, -1, 1e30)),
        *(({"leader": index}, "impossible value .* in 'leader'") for index in (3, -1, np.uint64(2**63))),
        ({"leader": 1.0}, "one int in 'leader'"),
        ({"format_version": 0}, "in 'format_version'"),
    ],
)
def test_a_damaged_field_is_named(entry, change, message):
    with pytest.raises(ValueError, match=message):
        FIRST.decode(entry | change)


@pytest.mark.parametrize("dtype", ["f2", ">f4", "i1", np.longdouble])
def test_kernels_get_no_unusual_type(entry, dtype):
    weights = FIRST.decode(entry | {"W": np.ones((3, 2), dtype)}).weights
    assert (weights.dtype, weights.sum()) == (np.float64, 6)
