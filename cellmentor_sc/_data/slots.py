"""The name of every slot that the package writes."""

from __future__ import annotations

MODEL = "cellmentor"
TREE = "vis_split"
PROGRAMS = "programs"
SHARES = "cellmentor_shares"
MARKER_GENES = "cellmentor_gene"
SYMBOL = "symbol"
ORTHOLOG = "ortholog"
RANK = "cellmentor_rank"
# In `uns`: the slots that were written under other names than the default ones.
WRITTEN = "cellmentor_written"
UNKNOWN = "Unknown"
# Follows the number in the name of a factor that is no type's own.
SPARE = "(spare)"


def check_key(key: str) -> str:
    """Refuse a `key_added` that h5ad and zarr could not store."""
    if not isinstance(key, str) or not key.strip(". ") or "/" in key or "\\" in key:
        raise ValueError(f"`key_added={key!r}` cannot be saved. Use a name without slashes, such as 'second'.")
    return key


def colors(column: str) -> str:
    """In `uns`: one colour for each category of an `obs` column."""
    return f"{column}_colors"


def factors(key: str) -> str:
    """In `obsm`: the non-negative usage of each factor."""
    return f"X_{key}"


def discriminant(key: str) -> str:
    """In `obsm`: the signed view of the factors, for neighbours and clustering."""
    return f"X_{key}_lda"


def probabilities(key: str) -> str:
    """In `obsm`: the probability of each type."""
    return f"{key}_probabilities"


def best_match(key: str) -> str:
    """In `obs`: the likeliest type."""
    return f"{key}_best_match"


def label(key: str) -> str:
    """In `obs`: the likeliest type, or `UNKNOWN`."""
    return f"{key}_label"


def confidence(key: str) -> str:
    """In `obs`: the chance that the likeliest type is right."""
    return f"{key}_confidence"


def novelty(key: str) -> str:
    """In `obs`: how unlike the reference a cell is."""
    return f"{key}_novelty"


def reason(key: str) -> str:
    """In `obs`: why a cell is `UNKNOWN`."""
    return f"{key}_reason"


def level(key: str) -> str:
    """In `obs`: the column of the reference that a cell's label is from, if it had several."""
    return f"{key}_level"


def lineage(key: str) -> str:
    """In `obs`: a cell's broad lineage, by textbook markers."""
    return f"{key}_lineage"


def cluster_label(key: str) -> str:
    """In `obs`: the consensus label of a cell's cluster."""
    return f"{key}_cluster_label"


def projection(key: str) -> str:
    """In `uns`: the record of a projection."""
    return f"{key}_projection"


def merged(key: str) -> str:
    """In `obsm`: the shares, with types that are too alike to part summed."""
    return f"{key}_merged"


def unexplained(key: str) -> str:
    """In `obs`: how much of a sample no mix of the model's types explains."""
    return f"{key}_unexplained"


def certainty(key: str) -> str:
    """In `obs`: how firmly a row sits in its leaf."""
    return f"{key}_certainty"


def outside(key: str) -> str:
    """In `obs`: whether a row is unlike any that a tree was made on."""
    return f"{key}_outside"


def restarts(key: str) -> str:
    """In `uns`: the trees that a new start replaced."""
    return f"{key}_restarts"


def application(key: str) -> str:
    """In `uns`: the record of a tree's application to other rows."""
    return f"{key}_application"


def fingerprint(key: str) -> str:
    """In `obs`: the id of the model, tree or programs that a row's results are from. It outlasts `concat`."""
    return f"{key}_fingerprint"


def placed(key: str, layout: str) -> str:
    """In `obsm`: a copy of a layout that a model placed cells in, which tells it from one that the user made since."""
    return f"{key}_placed_{layout}"


def projection_columns(key: str) -> list[str]:
    """In `obs`: every column that follows from a projection."""
    return [name(key) for name in (best_match, label, confidence, novelty, reason, level, lineage, cluster_label)]
