"""A tree as an entry of `uns`. The format is described in docs/tree-format.md."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..._arguments import AnyValues
from ..._data import entries
from ..._messages import listed
from ..._store.codec import Array, Custom, Entry, FieldError, Format, Record, Sizes
from ..._store.migrations import to_format_2, tree_to_format_3
from ..calibration.cohort import FirstCohort
from ..calibration.groups import Groups
from ..calibration.mixture import Mixture
from ..divider import Divider
from ..pca import ProbabilisticPCA
from ..scaling import Scaling
from ..tree import Prune, Rename, Split, Tree

N_COMPS = 10


@dataclass(frozen=True)
class Params:
    """Where the first cohort's values came from, and what they were. Unless stated, `values` is as `judged`."""

    values: AnyValues
    n_comps: int
    judged: AnyValues
    row_maxima: np.ndarray
    masked: bool
    normalize: bool | None = None
    layer: str | None = None
    use_raw: bool | None = None
    gene_symbols: str | None = None
    use_rep: str | None = None
    model_id: str | None = None
    on_samples: bool = False
    batch_key: str | None = None

    @property
    def on_genes(self) -> bool:
        """Whether the features are genes, whose values alone may come as counts in one cohort and logs in the next."""
        return self.use_rep is None and not self.on_samples


@dataclass(frozen=True)
class SizeFactors:
    """The genes that a row's counts are summed over, features first, and the mean of each after normalising.

    `were_equal` says that the first cohort came with equal totals, as TPM does, and was left as it was.
    """

    genes: np.ndarray
    means: np.ndarray
    were_equal: bool | None = None


@dataclass(frozen=True)
class FeatureSpace(FirstCohort):
    """The features of a tree and their scale: all that is fixed when it is started."""

    id: str
    params: Params
    features: np.ndarray
    size_factors: SizeFactors | None
    batches: np.ndarray | None

    def __post_init__(self) -> None:
        if (self.batches is None) != (self.scaling.batch_centres is None):
            raise FieldError("has only one of 'batches' and 'scaling/batch_centres'")
        if not np.bincount(self.groups.owners, minlength=len(self.groups.shares)).all() or not self.groups.shares.size:
            raise FieldError("has a group with no knot in 'groups/owners'")
        if self.mixture is not None and len(self.mixture.means) != len(self.groups.shares):
            raise FieldError("has different numbers of groups in 'mixture/means' and 'groups/shares'")

    @property
    def is_of_counts(self) -> bool:
        """Whether the first cohort's rows were normalised for depth here."""
        return self.size_factors is not None and not self.size_factors.were_equal


@dataclass(frozen=True)
class StoredTree:
    space: FeatureSpace
    tree: Tree
    survival: Mapping[str, Any]

    @property
    def fingerprint(self) -> str:
        """A hash of all that decides a row's leaf and its name."""
        digest = hashlib.sha256(self.space.id.encode())
        for node in self.tree.root.walk():
            digest.update(f"\0{node.name}\0".encode())
            if node.split is not None:
                weights, threshold = node.split.divider.weights, node.split.divider.threshold
                digest.update(np.append(weights, threshold).astype("<f8").tobytes())
        return digest.hexdigest()[:16]


_PARAMS = {
    "values": Array("values", dtype=str),
    "n_comps": Array("n_comps", dtype=int, least=2),
    "judged": Array("judged", dtype=str),
    "row_maxima": Array("row_maxima", (2,)),
    "masked": Array("masked", dtype=bool),
    "normalize": Array("normalize", dtype=bool, optional=True),
    "layer": Array("layer", dtype=str, optional=True),
    "use_raw": Array("use_raw", dtype=bool, optional=True),
    "gene_symbols": Array("gene_symbols", dtype=str, optional=True),
    "use_rep": Array("use_rep", dtype=str, optional=True),
    "model_id": Array("model_id", dtype=str, optional=True),
    "on_samples": Array("on_samples", dtype=bool),
    "batch_key": Array("batch_key", dtype=str, optional=True),
}
PARAMS = Record("params", Params, _PARAMS)
_SIZE_FACTORS = {
    "genes": Array("genes", ("genes",), str),
    "means": Array("means", ("genes",), least=0),
    "were_equal": Array("were_equal", dtype=bool, optional=True),
}
_SCALING = {
    "centre": Array("centre", ("features",)),
    "spread": Array("spread", least=1e-30),
    "limit": Array("limit", least=0, may_be_infinite=True),
    "batch_centres": Array("batch_centres", ("batches", "features"), optional=True),
}
_GROUPS = {
    "shares": Array("shares", ("groups",), least=1e-9),
    "detection": Array("detection", ("groups", "features"), least=0),
    "knots": Array("knots", ("features", "knots")),
    "owners": Array("owners", ("knots",), int, index_of="groups"),
}
_MIXTURE = {
    "markers": Array("markers", ("markers",), int, index_of="features"),
    "means": Array("means", ("groups", "markers")),
    "patterns": Array("patterns", ("markers", "patterns")),
    "noise": Array("noise", ("markers",), least=1e-9),
}
_PPCA = {
    "patterns": Array("patterns", ("features", "patterns")),
    "noise": Array("noise", least=1e-30),
    "nearest": Array("nearest"),
    "farthest": Array("farthest", may_be_infinite=True),
}
_SPACE: dict[str, Any] = {
    "id": Array("id", dtype=str),
    "features": Array("features", ("features",), str),
    "params": PARAMS,
    "batches": Array("batches", ("batches",), str, optional=True),
    "size_factors": Record("depth", SizeFactors, _SIZE_FACTORS, optional=True),
    "scaling": Record("scaling", Scaling, _SCALING),
    "ppca": Record("profile", ProbabilisticPCA, _PPCA),
    "groups": Record("groups", Groups, _GROUPS),
    "mixture": Record("mixture", Mixture, _MIXTURE, optional=True),
    "fence": Array("fence", least=0, may_be_infinite=True),
}
_DIVIDER = {
    "line": Array("line", (2, 2)),
    "components": Array("components", (2,), int, least=1),
    "features": Array("features", ("features in the PCA",), int, index_of="features"),
    "centre": Array("centre", ("features in the PCA",)),
    "loadings": Array("loadings", ("features in the PCA", 2)),
    "variance_ratio": Array("variance_ratio", (2,)),
    "weights": Array("weights", ("features in the PCA",)),
    "threshold": Array("threshold"),
}
_NODE = {"node": Array("node", dtype=str)}
_SPLIT: dict[str, Any] = _NODE | {
    "names": Array("names", (2,), str),
    "divider": Record("divider", Divider, _DIVIDER),
    "sizes": Array("sizes", (2,), int, least=1),
    "spread": Array("spread", least=1e-30),
    "important": Array("important", ("important features",), str),
    "higher_on_first": Array("higher_on_first", ("important features",), bool),
}


def _split(names: np.ndarray, sizes: np.ndarray, **parts: Any) -> Split:
    return Split(names=tuple(names.tolist()), sizes=tuple(sizes.tolist()), **parts)


_STEPS = {
    "split": Record(None, _split, _SPLIT),
    "prune": Record(None, Prune, _NODE),
    "rename": Record(None, Rename, _NODE | {"name": Array("name", dtype=str)}),
}
_ACTIONS = {Split: "split", Prune: "prune", Rename: "rename"}


def _encode_history(tree: Tree) -> dict[str, Any]:
    steps = [{"action": _ACTIONS[type(step)], **_STEPS[_ACTIONS[type(step)]].encode(step)} for step in tree.steps]
    return {"position": tree.position, "steps": {str(number): step for number, step in enumerate(steps)}}


def _decode_history(history: Entry, path: str, sizes: Sizes) -> Tree:
    # `concat` drops a dict that is empty.
    stored, steps = history.get("steps", {}), []
    for number in range(len(stored)):
        step, where = stored.get(str(number), {}), f"{path}/steps/{number}"
        if step.get("action") not in list(_STEPS):
            raise FieldError(f"lacks its field '{where}/action'")
        steps.append(_STEPS[step["action"]].decode(step, where, dict(sizes)))
    position = {"position": Array("position", dtype=int, index_of="states")}
    return Record(None, partial(Tree, tuple(steps)), position).decode(history, path, {"states": len(steps) + 1})


_STORED_TREE: dict[str, Any] = {
    "space": Record(None, FeatureSpace, _SPACE),
    "tree": Custom("history", _encode_history, _decode_history),
    "survival": Custom("survival", dict, lambda defaults, path, sizes: defaults, optional=True),
}
TREE_FORMAT: Format[StoredTree] = Format(
    entries.TREE,
    Record(None, lambda space, tree, survival: StoredTree(space, tree, survival or {}), _STORED_TREE),
    [to_format_2, tree_to_format_3],
)


def tree_summary(entry: Entry) -> dict[str, str]:
    """Check a tree, and describe it in a few lines."""
    stored = TREE_FORMAT.decode(entry)
    root = stored.tree.root
    summary = {
        "leaves": listed([leaf.name for leaf in root.leaves()]),
        "genes" if stored.space.params.on_genes else "features": listed(stored.space.features, 5),
    }
    if root.split is not None:
        summary["made on"] = f"{sum(root.split.sizes):,} rows"
    return summary
