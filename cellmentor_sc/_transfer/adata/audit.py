"""Given labels against the probabilities of a model that has not seen them."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from ..._arguments import Matrix, Seed
from ..._data import entries, slots
from ..._data.access import check_adata, in_memory
from ..._data.matrix.sample import shuffled_cells
from ..._data.obs import read_labels
from ..._messages import inform, quoted
from ..._nmf.settings import FLAVORS
from ..classifier import Classifier
from ..profiles import GeneChoice
from .results import checked_probabilities, factor_keys, factors_key, read_projection
from .training import MAX_CELLS, learn_types, read_reference_columns, read_training


def doubted_labels(
    adata: AnnData, label_key: str, most: float, matrix: Matrix, key: str | None, n_jobs: int | None, rng: Seed
) -> pd.DataFrame:
    check_adata(adata)
    if not 0 <= most <= 1:
        raise ValueError(f"`max_probability={most}` must lie between 0 and 1.")
    labels = read_labels(adata, label_key)
    key = factors_key(adata, key) if key or factor_keys(adata) else None
    params = in_memory(adata.uns[key]["params"]) if key in entries.stored_keys(adata, entries.MODEL) else {}
    if key and not params and slots.label(key) in adata.obs.columns:
        projection = read_projection(adata, key)
        classes, probabilities = projection.classes, checked_probabilities(adata, projection)
    else:
        classes, probabilities = _out_of_fold(adata, label_key, params, _as_before(params, matrix), rng, n_jobs)

    known = pd.Index(classes).get_indexer(labels.names)
    if (known < 0).all():
        raise ValueError(
            f"No label in `obs[{label_key!r}]` ({quoted(labels.names)}) is one of the model's ({quoted(classes)}). "
            "Rename them to match, or see how they relate with `cms.tl.compare_groups`."
        )
    if (known < 0).any():
        inform(f"Labels that the model does not know are not checked: {quoted(labels.names[known < 0])}.")
    given = np.append(known, -1)[labels.codes]
    own, highest = probabilities[np.arange(len(given)), given], probabilities.max(axis=1)
    cells = np.flatnonzero((given >= 0) & (own <= most) & (own < highest))
    cells = cells[np.argsort(own[cells], kind="stable")]
    columns = {
        "position": cells,
        "given": classes[given[cells]],
        "suggested": classes[probabilities[cells].argmax(axis=1)],
        "given_probability": own[cells],
        "suggested_probability": highest[cells],
    }
    return pd.DataFrame(columns, index=adata.obs_names[cells])


def _as_before(params: dict[str, Any], given: Matrix) -> Matrix:
    """Fill in what was left out as the fit was given it."""
    if given.layer is not None or given.use_raw is not None:
        return given
    earlier = {**params, "values": params.get("values") if params.get("values_stated") else None}
    return Matrix(*(earlier.get(name) if value is None else value for name, value in vars(given).items()))


def _out_of_fold(
    adata: AnnData, label_key: str, params: dict[str, Any], matrix: Matrix, rng: Seed, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the classes, and probabilities for every cell from a model that has not seen it."""
    columns = read_reference_columns(adata, label_key, params.get("batch_key"))
    sample = shuffled_cells(adata, rng, matrix, columns.batches, n_jobs)
    training = read_training(sample, columns, MAX_CELLS)
    types = learn_types(training, GeneChoice.any_of(len(sample.cells.genes)), FLAVORS["default"], n_jobs)
    profiles = types.profiles
    classifier = Classifier(profiles, profiles.n_markers, types.calibration)
    probabilities = np.concatenate(list(sample.cells.map(partial(_judge, classifier), task="Judging")))
    probabilities[training.rows[types.held_out.cells]] = types.held_out.scores(types.calibration.inverse_temperature)
    return training.names, probabilities


def _judge(classifier: Classifier, linear: sparse.csr_matrix) -> np.ndarray:
    match = classifier.match(linear)
    return classifier.probabilities(match) * (match.n_markers > 0)[:, None]
