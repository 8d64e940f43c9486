"""The name of every slot that the package writes."""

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


# Each takes a `key_added`. In `obsm`:
factors = "X_{}".format
discriminant = "X_{}_lda".format
probabilities = "{}_probabilities".format
merged = "{}_merged".format
# Also takes a layout's name. This copy tells where a model placed the cells from a layout that the user made since.
placed = "{}_placed_{}".format

# In `obs`:
best_match = "{}_best_match".format
label = "{}_label".format
confidence = "{}_confidence".format
novelty = "{}_novelty".format
reason = "{}_reason".format
level = "{}_level".format
lineage = "{}_lineage".format
cluster_label = "{}_cluster_label".format
unexplained = "{}_unexplained".format
certainty = "{}_certainty".format
outside = "{}_outside".format
# The id of the model, tree or programs that a row's results are from. Unlike `uns`, it outlasts `concat`.
fingerprint = "{}_fingerprint".format

# In `uns`:
colors = "{}_colors".format
projection = "{}_projection".format
application = "{}_application".format
restarts = "{}_restarts".format


def projection_columns(key: str) -> list[str]:
    """In `obs`: every column that follows from a projection."""
    return [name(key) for name in (best_match, label, confidence, novelty, reason, level, lineage, cluster_label)]


def check_key(key: str) -> str:
    """Refuse a `key_added` that h5ad and zarr could not store."""
    if not isinstance(key, str) or not key.strip(". ") or "/" in key or "\\" in key:
        raise ValueError(f"`key_added={key!r}` cannot be saved. Use a name without slashes, such as 'second'.")
    return key
