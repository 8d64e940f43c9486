"""Finding a model or a tree in `uns`, and telling by their fingerprint which one the rows' results are from."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._arguments import chosen_key
from . import slots
from .access import in_memory, obs_column

_REMEDIES = {
    "model": "Run `cms.tl.project` on the joined cells",
    "tree": "Remove the leaves with `del adata.obs[{key!r}]`, and run `cms.tl.apply_tree` or `cms.tl.vis_split`",
    "programs": "Run `cms.tl.programs` on the joined cells",
    "shares": "Run `cms.tl.deconvolve` on the joined rows",
}


@dataclass(frozen=True)
class Kind:
    """One of the things that can be stored."""

    name: str
    noun: str
    maker: str


MODEL = Kind(slots.MODEL, "CellMentor model", "cms.tl.cellmentor")
TREE = Kind(slots.TREE, "Vis-SPLIT tree", "cms.tl.vis_split")
PROGRAMS = Kind(slots.PROGRAMS, "set of gene programs", "cms.tl.programs")
KINDS = {kind.name: kind for kind in (MODEL, TREE, PROGRAMS)}

_LINE_WIDTH = 100


@dataclass(frozen=True, repr=False)
class StoredModel:
    """A CellMentor model, a Vis-SPLIT tree or gene programs, apart from the data that it was made on.

    Attributes
    ----------
    kind
        `"cellmentor"`, `"vis_split"` or `"programs"`.
    key
        The key that it had in `uns`.
    content
        The entry, as it was in `uns`.
    summary
        What it holds, as it is printed: a heading and a line of text for each fact.
    """

    kind: str
    key: str
    content: Mapping[str, Any]
    summary: Mapping[str, str] = field(default_factory=dict, compare=False)

    def __repr__(self) -> str:
        indent = max(map(len, self.summary), default=0) + 4
        facts = [
            textwrap.fill(text, _LINE_WIDTH, initial_indent=f"  {name}".ljust(indent), subsequent_indent=" " * indent)
            for name, text in self.summary.items()
        ]
        return "\n".join([f"{KINDS[self.kind].noun} {self.key!r}", *facts])


def kind_of(entry: object) -> Kind | None:
    """Return the kind of an entry of `uns`, or `None` if it is not ours."""
    if not isinstance(entry, Mapping) or "format_version" not in entry:
        return None
    return KINDS.get(str(in_memory(entry.get("kind"))))


def stored_keys(adata: AnnData, *kinds: Kind) -> list[str]:
    return sorted(key for key, entry in adata.uns.items() if kind_of(entry) in kinds)


def find(source: AnnData | StoredModel, kind: Kind, key: str | None = None) -> StoredModel:
    """Return a private copy of the entry under `key`, or else the default or the only one of its kind."""
    if isinstance(source, StoredModel):
        if source.kind != kind.name:
            raise TypeError(f"A {kind.noun} is needed here, but this is a {KINDS[source.kind].noun}.")
        return source
    if not isinstance(source, AnnData):
        raise TypeError(
            f"A {kind.noun} is needed here, not a {type(source).__name__}. "
            f"Pass the AnnData that `{kind.maker}` ran on, or the result of `cms.read_model(path)`."
        )
    keys = stored_keys(source, kind)
    if not keys:
        _check_not_damaged(source, kind, key or kind.name)
        raise KeyError(
            f"There is no {kind.noun} in `uns`. Run `{kind.maker}` first. If you did, it is gone: "
            "`anndata.concat` drops `uns` unless it is given `uns_merge='first'`."
        )
    key = chosen_key(key, keys, kind.name, kind.noun)
    return StoredModel(kind.name, key, in_memory(source.uns[key]))


def _check_not_damaged(adata: AnnData, kind: Kind, key: str) -> None:
    entry = adata.uns.get(key)
    if isinstance(entry, Mapping) and "id" in entry and kind_of(entry) is None:
        name = "kind" if "format_version" in entry else "format_version"
        raise ValueError(f"The {kind.noun} in `uns[{key!r}]` has lost its field {name!r}. Run `{kind.maker}` again.")


def factors_id(adata: AnnData, key: str) -> str | None:
    """Return the id of the model that wrote the factors of `key`, or `None` if there is no record."""
    for slot, name in ((slots.projection(key), "model_id"), (key, "id")):
        entry = adata.uns.get(slot)
        if isinstance(entry, Mapping) and name in entry:
            return str(in_memory(entry[name]))
    return None


def factor_names(adata: AnnData, key: str) -> list[str] | None:
    """Return a name for each factor of `key`, such as `'F3 INS IAPP'`, or `None` if there is no record."""
    for slot in (slots.projection(key), key):
        entry = adata.uns.get(slot)
        if isinstance(entry, Mapping) and "factor_names" in entry:
            return [str(name) for name in in_memory(entry["factor_names"])]
    return None


def fingerprint_column(key: str, source: str, source_id: str, n_rows: int) -> dict[str, pd.Categorical]:
    """Return the column of `obs` that goes with a result. `source` is "model", "tree", "programs" or "shares"."""
    column = pd.Categorical.from_codes(np.zeros(n_rows, dtype=np.int8), pd.Index([f"{source} {source_id}"]))
    return {slots.fingerprint(key): column}


def fingerprints(adata: AnnData, key: str) -> list[tuple[str, str]]:
    """Return the kind and the id of each source of the rows' results under `key`."""
    if slots.fingerprint(key) not in adata.obs.columns:
        return []
    found = (str(text).partition(" ") for text in obs_column(adata, slots.fingerprint(key), "key").dropna().unique())
    return [(source, source_id) for source, _, source_id in found if source in _REMEDIES]


def check_fingerprint(adata: AnnData, key: str, recorded_id: str | None = None) -> None:
    """Refuse results under `key` that are from several sources, or from another than the one on record in `uns`."""
    found = fingerprints(adata, key)
    if len(found) > 1 or (found and recorded_id not in {None, found[0][1]}):
        source = found[0][0]
        noun = {"model": "model", "tree": "tree", "programs": "set of programs", "shares": "model"}[source]
        cause = f"more than one {noun}" if len(found) > 1 else f"another {noun} than the one that `uns` describes"
        raise ValueError(
            f"The results under {key!r} are from {cause} (see `obs[{slots.fingerprint(key)!r}]`), as after "
            "`anndata.concat` of objects that were analysed apart. The same name or column may then mean different "
            f"things in different rows. {_REMEDIES[source].format(key=key)}."
        )


def check_one_source(adata: AnnData, column: str) -> None:
    """Refuse a column of `obs` that several models or trees have written parts of."""
    for key in {column[:at] for at, letter in enumerate(column + "_") if letter == "_"}:
        if column in {key, slots.certainty(key), *slots.projection_columns(key)}:
            check_fingerprint(adata, key)
