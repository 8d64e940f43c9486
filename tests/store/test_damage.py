"""Whichever field of a model or a tree is damaged, a call gives the right result or an error that names the field."""

import re
import warnings
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import reduce
from itertools import product
from operator import getitem
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import cellmentor_sc as cms

N_TRIALS = 60


def with_one(value, wild, rng):
    array = np.array(value, dtype=np.result_type(value.dtype, np.asarray(wild).dtype))
    array.flat[rng.integers(array.size)] = wild
    return array


def is_number(value):
    return value.dtype.kind in "fiu" and value.size > 0


def is_array(value):
    return value.ndim > 0 and value.size > 0


# When each applies, and what it makes of a value.
DAMAGES = {
    "short": (is_array, lambda value, rng: np.delete(value, 0, axis=rng.integers(value.ndim))),
    "long": (is_array, lambda value, _: np.concatenate([value, value[:1]])),
    "empty": (is_array, lambda value, _: value[..., :0]),
    "one more axis": (np.size, lambda value, _: np.stack([value, value])),
    "nan": (is_number, lambda value, rng: with_one(value, np.nan, rng)),
    "minus infinity": (is_number, lambda value, rng: with_one(value, -np.inf, rng)),
    "wild index": (
        lambda value: is_array(value) and value.dtype.kind in "iu",
        lambda v, rng: with_one(v, -(2**31), rng),
    ),
    "text": (is_number, lambda value, _: value.astype(str)),
    "none": (np.size, lambda *_: None),
    "dict": (np.size, lambda *_: {"a": 1}),
    # These change how a value is stored, and not the value.
    "list": (is_array, lambda value, _: value.tolist()),
    "big-endian": (is_number, lambda value, _: value.astype(value.dtype.newbyteorder(">"))),
    "transposed in memory": (is_array, lambda value, _: np.asfortranarray(value)),
}

# These leave an entry that a fit could have written: one that is not normalised, or has fewer components.
STILL_SOUND = {
    (("depth",), "gone"),
    *product([("profile", "patterns"), ("profiles", "covariation")], ["short", "empty"]),
}


def damages(entry, path=()):
    """Yield the path of each field with each damage that applies to it."""
    for key, value in entry.items():
        if isinstance(value, Mapping | pd.DataFrame):
            yield (*path, key), "none"
        if isinstance(value, Mapping):
            yield from damages(value, (*path, key))
        elif not isinstance(value, pd.DataFrame):
            yield from (((*path, key), name) for name, (applies, _) in DAMAGES.items() if applies(np.asarray(value)))
        yield (*path, key), "gone"


@dataclass
class Subject:
    """An entry, and rows to use it on."""

    entry: dict
    rows: AnnData

    def __post_init__(self):
        self.expected = self.result(self.entry)

    def result(self, entry):
        kind = self.entry["kind"]
        call = cms.tl.project if kind == "cellmentor" else cms.tl.apply_tree
        with warnings.catch_warnings(action="ignore"):
            return call(self.rows, AnnData(np.ones((1, 1)), uns={kind: entry}), copy=True).obs

    def check(self, path, damage, rng):
        entry = deepcopy(self.entry)
        parent = reduce(getitem, path[:-1], entry)
        value = parent.pop(path[-1])
        if damage != "gone":
            parent[path[-1]] = DAMAGES[damage][1](np.asarray(value), rng)
        try:
            found = self.result(entry)
        except ValueError as error:
            found = str(error)
        if isinstance(found, str):
            assert re.match(r"The (CellMentor model|Vis-SPLIT tree) (has|lacks|in) ", found), (path, damage, found)
            # A migration moves values to other fields.
            assert self.entry["format_version"] == 1 or re.search(rf"\b({'|'.join(path)})\b", found), (path, found)
        else:
            pd.testing.assert_frame_equal(found, self.expected, atol=1e-3, obj=f"{path}, {damage}")


def stored(kind):
    return dict(cms.read_model(next(Path(__file__).parents[2].rglob(f"{kind}_format_1.h5"))).content)


def made_up(genes):
    return AnnData(np.arange(8.0 * len(genes)).reshape(8, -1) % 11 * 9, var=pd.DataFrame(index=genes))


@pytest.fixture(scope="module", params=["model", "tree", "model of format 1", "tree of format 1"])
def subject(request, islets, islet_model):
    if request.param == "model":
        # With some genes missing, every field is needed.
        return Subject(islet_model.uns["cellmentor"], islets[1][::5, 20:].copy())
    if request.param == "tree":
        cells = cms.tl.vis_split(islets[0], copy=True)
        cms.tl.grow_tree(cells, n_leaves=3)
        cms.tl.rename_node(cells, cells.obs["vis_split"].iloc[0], "renamed")
        return Subject(cells.uns["vis_split"], islets[1][::2, 20:].copy())
    entry = stored(request.param.split()[0])
    return Subject(entry, made_up(entry["genes"][2:] if "genes" in entry else [*entry["features"], "not a feature"]))


def test_damage_gives_the_right_result_or_names_the_field(subject, seed):
    rng, possible = np.random.default_rng(seed), [one for one in damages(subject.entry) if one not in STILL_SOUND]
    for trial in rng.permutation(len(possible))[:N_TRIALS]:
        subject.check(*possible[trial], rng)
