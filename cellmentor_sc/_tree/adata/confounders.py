"""Columns of `obs` that a split has only found again, and that might be batches."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from ..._data import slots
from ..._data.access import table
from ..routing import below
from ..tree import Node
from .open import OpenTree

# Finding these again is what a tree is for.
_BIOLOGY = re.compile(
    r"type|label|class|clust|leiden|louvain|kind|match|annot|lineage|status|pam50|truth|condition|disease|diagnos", re.I
)
_TECHNICAL = re.compile(
    r"batch|plate|site|cent(er|re)|hospital|study|cohort|dataset|platform|protocol|tech|chip|lane|source|tss|year"
    r"|donor|(?<![a-z])(run|lab|kit|date)(?![a-z])",
    re.I,
)
_ROWS_PER_VALUE = 10
_EXPLAINED = 0.9


def sounds_technical(column: str) -> bool:
    """Tell whether a column's name is one that batches often have."""
    return bool(_TECHNICAL.search(column))


def columns_followed(opened: OpenTree, nodes: list[Node]) -> dict[str, str]:
    """Return each column whose values all but decide the side of a split, with the first such node."""
    obs, sides, followed = table(opened.adata.obs), {}, {}
    for node in nodes:
        members = opened.members(node)
        sides[node.name] = members, below(node.children[0], opened.leaves[members])
    for name, column in obs.items():
        is_a_tree = name == opened.key or slots.certainty(str(name)) in obs or str(name).endswith(slots.fingerprint(""))
        if is_a_tree or not isinstance(name, str) or not _has_groups(column):
            continue
        if _BIOLOGY.search(name) and not sounds_technical(name):
            continue
        codes = pd.factorize(column.astype(str) if column.dtype == object else column)[0] + 1
        if found := [node for node, (members, first) in sides.items() if _decides(codes[members], first)]:
            followed[name] = found[0]
    return followed


def _has_groups(column: pd.Series) -> bool:
    return column.dtype.kind != "f" or bool((column.dropna() % 1 == 0).all())


def _decides(codes: np.ndarray, first: np.ndarray) -> bool:
    """Tell whether knowing the value removes nearly all the errors of guessing the larger side."""
    sizes, on_first = np.bincount(codes), np.bincount(codes, first)
    if np.count_nonzero(sizes) * _ROWS_PER_VALUE > len(codes):
        return False
    return bool(np.minimum(on_first, sizes - on_first).sum() <= (1 - _EXPLAINED) * min(first.sum(), (~first).sum()))
