"""Finding a model or a tree in `uns`."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from anndata import AnnData

from .._arguments import chosen_key
from . import slots
from .access import in_memory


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
    """Return the keys of `uns` that hold one of `kinds`."""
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
