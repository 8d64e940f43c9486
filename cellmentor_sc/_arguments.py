"""The arguments that many functions take: their types, their checks and their descriptions."""

import inspect
import re
from collections.abc import Collection
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal, TypeAlias

import numpy as np

from ._messages import quoted
from ._runtime import F

Seed: TypeAlias = int | np.random.Generator | None
Values: TypeAlias = Literal["linear", "log", "log2", "log10"]
AnyValues: TypeAlias = Literal["linear", "log", "log2", "log10", "scaled"]
_PARAMETERS = {
    "label_key": """label_key
    The column of `obs` with the cell types. Cells with a missing value or `"Unknown"` there are not learned from.""",
    "include": """include
    Your own markers, to add to the genes that are chosen.""",
    "reference_batch_key": """batch_key
    The column of `obs` with each cell's donor, protocol or study. What differs between these is then not taken for a
    difference between types, even where a type is found in only one of them.""",
    "max_cells": """max_cells
    The most cells to learn from. A larger reference is sampled, with its rare types whole. `None` uses every cell.""",
    "matrix": """layer
    The layer to read in place of `X`.
use_raw
    Whether to read `raw`. By default it is read if `X` is scaled, or has fewer of the genes.
gene_symbols
    The column of `var` with the gene names, in place of `var_names`. Columns with the same name are summed.
values
    `"linear"` for counts, CPM or TPM; `"log"`, `"log2"` or `"log10"` after log1p. By default, judged by the values.""",
    "matrix_again": """layer, use_raw, gene_symbols, values
    As in :func:`~cellmentor_sc.tl.project`, and by default what that read. If `X` has been scaled or cut down since,
    `raw` is read.""",
    "evidence": """query
    Cells that :func:`~cellmentor_sc.tl.project` has labelled.
model
    The reference or the stored model that labelled them.
groupby
    The column of `obs` with up to 500 groups, such as `"leiden"`. By default, `"cellmentor_label"`.
groups
    The groups to show, in this order. By default, all.""",
    "key": """key
    The `key_added` of the model or projection, if there are several.""",
    "n_jobs": """n_jobs
    The number of threads, on which the result does not depend. By default one a core, but no more than
    `OMP_NUM_THREADS` or `SLURM_CPUS_PER_TASK`.""",
    "rng": """rng
    A seed or a generator.""",
    "copy": """copy
    Whether to return a changed copy, and leave the original alone.""",
    "ax": "ax\n    Axes to draw in.",
    "panels": "ax\n    Axes, whose place the panels take.",
    "show": "show\n    Whether to show the figure.",
    "tree_adata": """adata
    Holds a tree from :func:`~cellmentor_sc.tl.vis_split`.""",
    "shown_tree": """adata
    Holds a tree from :func:`~cellmentor_sc.tl.vis_split`, or was placed by :func:`~cellmentor_sc.tl.apply_tree`.""",
    "tree_key": """key
    The tree's `key_added`, if there are several.""",
    "tree_columns": """`obs["vis_split"]` (rows)
    The name of each row's leaf.
`obs["vis_split_certainty"]` (rows)
    From 0, on a dividing line, to 1, far from all of them. Missing while the tree has no split.
`uns["vis_split_colors"]` (leaves)
    The colour of each leaf.""",
    "tree_updates": """The copy if `copy`, and else `None`. Updates `uns["vis_split"]`,
`uns["vis_split_colors"]` (leaves), `obs["vis_split"]` (rows) and `obs["vis_split_certainty"]` (rows).""",
}


@dataclass(frozen=True)
class Matrix:
    """What the user has said of the matrix to read."""

    layer: str | None = None
    use_raw: bool | None = None
    gene_symbols: str | None = None
    values: Values | None = None


def whole_number(name: str, value: Any, *, least: int = 1, most: float = np.inf) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or not least <= int(value) <= most:
        limit = "up" if most == np.inf else f"to {most:,}"
        raise ValueError(f"`{name}={value!r}` must be a whole number, from {least:,} {limit}.")
    return int(value)


def one_of(name: str, value: Any, known: Collection[str]) -> Any:
    if value not in list(known):
        raise ValueError(f"`{name}={value!r}` is not known. Pass one of {quoted(known, 30)}.")
    return value


def chosen_key(key: str | None, keys: Collection[str], default: str | None, noun: str) -> str:
    """Return the `key=` that was passed, or else the only one of `keys`, or else the default."""
    chosen = key or (next(iter(keys)) if len(keys) == 1 else default)
    if chosen is None or chosen not in keys:
        fault = f"There is no {noun} under the key {key!r}" if key else f"There is more than one {noun}"
        raise KeyError(f"{fault}. Pass one of these as `key=`: {quoted(keys)}.")
    return chosen


def shared_parameters(function: F) -> F:
    """Fill in each line of a docstring that is a `{name}`, or several as `{name, other}`."""
    function.__doc__ = re.sub(
        r"(?m)^\{([\w, ]+)\}$",
        lambda line: "\n".join(_PARAMETERS[name] for name in line[1].split(", ")),
        inspect.cleandoc(function.__doc__ or ""),
    )
    return function
