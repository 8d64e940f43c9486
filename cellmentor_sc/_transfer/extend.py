"""The profiles of a model that has also learned from a further study."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .._data.classes import Classes
from .._data.pooling import FEWEST_POOLED
from .._runtime import Threads
from .classifier import ProbabilityCalibration
from .merge import merged
from .model import Model
from .profiles import GeneChoice, Profiles, Reference
from .reference import log_likelihoods
from .train import Types, fit_types

# With fewer, most of the study's effect would be left in a new type.
FEWEST_IN_A_BRIDGE = 20

# A gene that the model lacks is taken up if this share of a new type shows it, and other cells this much less often.
_SHOWN = 0.2


@dataclass(frozen=True)
class Extension:
    """The merged profiles, on the genes `kept`, and what was learned of the `types` that the study has."""

    profiles: Profiles
    calibration: ProbabilityCalibration
    kept: np.ndarray
    study: Types
    types: np.ndarray


def extend_profiles(
    model: Model, study: Reference, measured: np.ndarray, genes: GeneChoice, pool: Threads, *, reweigh: bool
) -> Extension:
    """Merge a study into a model's profiles. The model's genes and types come first among the study's.

    A cell whose type is not given has the one that the model gave it. That may be a new type's nearest old one, so
    such cells are judged again once the new types are known.
    """
    extension, n_old = _extended(model, study, measured, genes, pool, reweigh), len(model.profiles.sizes)
    if study.is_given.all() or study.classes.count == n_old:
        return extension
    is_scored, is_sure = measured[extension.kept], study.is_given.copy()
    linear = study.linear[~is_sure][:, extension.kept & measured]
    scores = log_likelihoods(extension.profiles.on_genes(is_scored), extension.calibration, linear)
    is_sure[~is_sure] = scores.argmax(axis=1) < n_old
    if is_sure.all() or bridge_size(study.classes.subset(is_sure), n_old) < FEWEST_IN_A_BRIDGE:
        return extension
    return _extended(model, study.subset(is_sure), measured, genes, pool, reweigh)


def bridge_size(classes: Classes, n_old: int) -> int:
    """Count the cells of old types that a model can learn from."""
    sizes = classes.sizes[:n_old]
    return int(sizes[sizes >= FEWEST_POOLED].sum())


def _extended(
    model: Model, study: Reference, measured: np.ndarray, genes: GeneChoice, pool: Threads, reweigh: bool
) -> Extension:
    old, (n_old, n_genes) = model.profiles, model.profiles.means.shape
    # The difference between the old and the new model would give a few cells away.
    types = np.flatnonzero((study.classes.sizes >= FEWEST_POOLED) | (np.arange(study.classes.count) >= n_old))
    study = study.subset(np.isin(study.classes.codes, types))
    classes = Classes(np.searchsorted(types, study.classes.codes), len(types))
    # On the genes that both have, a cell gets the total that the model's types have there.
    shared = np.append(old.is_expressed, np.zeros(len(measured) - n_genes, dtype=bool)) & measured
    totals = study.linear @ shared.astype(np.float32) / (old.type_weights @ old.shares @ shared[:n_genes])
    reference = replace(study, classes=classes, is_given=np.ones_like(study.is_given), totals=np.maximum(totals, 1e-30))
    learned = fit_types(reference, GeneChoice.any_of(len(measured)), pool, reweigh=reweigh)

    new, is_old = learned.profiles, types < n_old
    shown = new.detection[~is_old].max(axis=0, initial=0)
    kept = (shown > _SHOWN) & (np.average(new.detection[is_old], axis=0, weights=new.sizes[is_old]) < _SHOWN * shown)
    kept[:n_genes] = True
    # The model's own guesses may at most match its cells, or a type that it lacks would replace one that it has.
    guessed = np.bincount(classes.codes, learned.fitter.reference.weights * ~study.is_given, len(types))
    excess = np.maximum(guessed - np.append(np.maximum(old.sizes, FEWEST_POOLED), 0)[np.minimum(types, n_old)], 0)
    new, n_added = replace(new.on_genes(kept), sizes=new.sizes - excess), int(kept.sum()) - n_genes
    old = Profiles(
        old.sizes,
        *(np.pad(table, ((0, 0), (0, n_added))) for table in old.tables),
        np.pad(old.priority, (0, n_added)),
        np.pad(old.covariation, ((0, n_added), (0, 0))),
        old.library_sizes,
    )
    profiles = merged(old, new, types, measured[kept], GeneChoice(genes.chosen[kept], genes.allowed[kept]))

    # The noise of a mean of two profiles is that of each, by the square of its weight.
    noise = np.pad((1 / np.maximum(model.calibration.reliability, 0.05) - 1) * old.sizes**2, (0, (~is_old).sum()))
    noise[types] += (1 / learned.calibration.reliability - 1) * new.sizes**2
    calibration = replace(model.calibration, reliability=1 / (1 + noise / profiles.sizes**2))
    return Extension(profiles, calibration, kept, learned, types)
