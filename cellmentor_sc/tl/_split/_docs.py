"""The parts of docstrings that the functions of a tree share."""

from __future__ import annotations

import inspect

from ..._docs import F

_PARTS = {
    "adata": """adata
    Holds a tree from :func:`~cellmentor_sc.tl.vis_split`.""",
    "key": """key
    The tree's `key_added`, if there are several.""",
    "copy": """copy
    Whether to return a changed copy, and leave the original alone.""",
    "columns": """`obs["vis_split"]` (rows)
    The name of each row's leaf.
`obs["vis_split_certainty"]` (rows)
    From 0, on a dividing line, to 1, far from all of them.
`uns["vis_split_colors"]` (leaves)
    The colour of each leaf.""",
    "updates": """The copy if `copy`, and else `None`. Updates `uns["vis_split"]`, `uns["vis_split_colors"]` (leaves),
`obs["vis_split"]` (rows) and `obs["vis_split_certainty"]` (rows).""",
}


def tree_docs(function: F) -> F:
    """Fill in each `{name}` of a docstring."""
    function.__doc__ = inspect.cleandoc(function.__doc__ or "").format(**_PARTS)
    return function
