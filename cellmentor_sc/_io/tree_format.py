"""A tree as an entry of `uns`. The format is described in docs/tree-format.md."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, TypeVar

import numpy as np

from .._tree.divider import Divider
from .._tree.profile import Profile
from .._tree.scaling import Scaling
from .._tree.tree import Prune, Rename, Split, Step, Tree
from . import stored
from .tree_values import Values

T = TypeVar("T")

_ACTIONS: dict[str, type[Step]] = {"split": Split, "prune": Prune, "rename": Rename}


@dataclass(frozen=True)
class Params:
    """Where the first cohort's values came from, and what they were. Unless stated, `values` is as `judged`."""

    values: Values
    n_comps: int
    judged: Values
    row_maxima: np.ndarray
    masked: bool
    normalize: bool | None = None
    layer: str | None = None
    use_raw: bool | None = None
    gene_symbols: str | None = None
    use_rep: str | None = None
    model_id: str | None = None
    on_samples: bool = False

    @property
    def on_genes(self) -> bool:
        """Whether the features are genes, whose values alone may come as counts in one cohort and logs in the next."""
        return self.use_rep is None and not self.on_samples


@dataclass(frozen=True)
class Depth:
    """The genes that a row's counts are summed over, features first, and the mean of each after normalising."""

    genes: np.ndarray
    means: np.ndarray


@dataclass(frozen=True)
class Space:
    """The features of a tree and their scale: all that is fixed when it is started."""

    id: str
    params: Params
    features: np.ndarray
    depth: Depth | None
    scaling: Scaling
    quantiles: np.ndarray
    profile: Profile


@dataclass(frozen=True)
class StoredTree:
    """All that is in a tree's entry."""

    space: Space
    tree: Tree
    survival: Mapping[str, Any]


def to_entry(content: StoredTree) -> dict[str, Any]:
    """Return the entry for `uns`: nested dicts with text keys, of arrays, numbers and text."""
    actions = {kind: action for action, kind in _ACTIONS.items()}
    steps = {
        str(number): {"action": actions[type(step)], **_plain(step)} for number, step in enumerate(content.tree.steps)
    }
    return {
        **stored.TREE.header(),
        **_plain(content.space),
        "history": {"position": content.tree.position, "steps": steps},
        "survival": dict(content.survival),
    }


def from_entry(entry: Mapping[str, Any]) -> StoredTree:
    """Read what `to_entry` wrote."""
    try:
        space = _build(
            Space,
            entry,
            params=_build(Params, entry["params"]),
            depth=_build(Depth, entry["depth"]) if "depth" in entry else None,
            scaling=_build(Scaling, entry["scaling"]),
            profile=_build(Profile, entry["profile"]),
        )
        # `concat` drops a dict that is empty.
        steps = entry["history"].get("steps", {})
        tree = Tree(tuple(_step(steps[str(number)]) for number in range(len(steps))), entry["history"]["position"])
    except (KeyError, TypeError) as error:
        raise ValueError(
            "The stored tree lacks some of its parts, as it does when objects with different trees are joined. "
            "Start again with `cms.tl.vis_split`."
        ) from error
    return StoredTree(space, tree, entry.get("survival", {}))


def _plain(record: Any) -> dict[str, Any]:
    plain: dict[str, Any] = {}
    for field in fields(record):
        value = getattr(record, field.name)
        if hasattr(value, "__dataclass_fields__"):
            plain[field.name] = _plain(value)
        elif isinstance(value, tuple):
            plain[field.name] = np.array(value, dtype=object if isinstance(value[0], str) else None)
        elif value is not None:
            plain[field.name] = value
    return plain


def _build(kind: type[T], entry: Mapping[str, Any], **parts: Any) -> T:
    known = {field.name: entry[field.name] for field in fields(kind) if field.name in entry}  # type: ignore[arg-type]
    return kind(**known | parts)


def _step(entry: Mapping[str, Any]) -> Step:
    kind = _ACTIONS[entry["action"]]
    if kind is not Split:
        return _build(kind, entry)
    names, sizes = tuple(map(str, entry["names"])), tuple(map(int, entry["sizes"]))
    return _build(Split, entry, names=names, sizes=sizes, divider=_build(Divider, entry["divider"]))
