"""The profiles of a model that has also learned from a further study, as a fit on the cells of both would give."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, optimize

from .._data.classes import Classes
from .._data.privacy import FEWEST_POOLED
from .._nmf.normalisation import batch_gains
from .._runtime import Threads
from .classifier import ProbabilityCalibration
from .model import Model
from .profiles import MOST_AXES_WITH_BATCHES, GeneChoice, Profiles, Reference, levelled, noise_levels
from .train import Types, fit_types, log_likelihoods

# With fewer, most of the study's effect would be left in a new type.
FEWEST_IN_A_BRIDGE = 20

_MOST_ROUNDS = 4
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
    such cells are judged again once the new types are known, and left out if they match one.
    """
    n_old = len(model.profiles.sizes)
    for _ in range(_MOST_ROUNDS):
        extension = _extended(model, study, measured, genes, pool, reweigh)
        if study.is_given.all() or study.classes.count == n_old:
            break
        is_scored, stays = measured[extension.kept], study.is_given.copy()
        linear = study.linear[~stays][:, extension.kept & measured]
        scores = log_likelihoods(extension.profiles.on_genes(is_scored), extension.calibration, linear)
        stays[~stays] = scores.argmax(axis=1) < n_old
        if stays.all() or bridge_size(study.classes.subset(stays), n_old) < FEWEST_IN_A_BRIDGE:
            break
        study = study.subset(stays)
    return extension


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
    tables = (np.pad(table, ((0, 0), (0, n_added))) for table in old.tables)
    covariation = np.pad(old.covariation, ((0, n_added), (0, 0)))
    old = Profiles.of(old.sizes, tables, np.pad(old.priority, (0, n_added)), covariation, old.library_sizes)
    profiles = _merged(old, new, types, measured[kept], GeneChoice(genes.chosen[kept], genes.allowed[kept]))

    # The noise of a mean of two profiles is that of each, by the square of its weight.
    noise = np.pad((1 / np.maximum(model.calibration.reliability, 0.05) - 1) * old.sizes**2, (0, (~is_old).sum()))
    noise[types] += (1 / learned.calibration.reliability - 1) * new.sizes**2
    calibration = replace(model.calibration, reliability=1 / (1 + noise / profiles.sizes**2))
    return Extension(profiles, calibration, kept, learned, types)


def _merged(old: Profiles, new: Profiles, types: np.ndarray, measured: np.ndarray, genes: GeneChoice) -> Profiles:
    """Merge the types of `new` into those at the positions `types`, where positions past the old types are new ones.

    Both have the same genes, of which the study has `measured` some. Types that both have show the study's effect.
    """
    n_old = len(old.sizes)
    table = np.zeros((max(n_old, types.max() + 1), 2))
    table[:n_old, 0], table[types, 1] = old.sizes, new.sizes
    sizes, present = table.sum(axis=1), np.array([old.is_expressed, measured])
    tables = np.zeros((2, 4, len(table), len(measured)))
    tables[0, :, :n_old], tables[1][:, types] = old.tables, np.array(new.tables) * measured
    own_means = tables[:, 0].copy()
    tables[:, 1] += tables[:, 0] ** 2
    sums = tables * table.T[:, None, :, None]
    logs, squares, detection, shares = sums.sum(axis=0) / np.maximum(table @ present, 1e-30)
    variances = np.maximum(squares - logs**2, 0)

    def corrected(found: np.ndarray, own: np.ndarray) -> np.ndarray:
        gains = batch_gains(own.sum(axis=0), own.sum(axis=1), table, present)
        return levelled(found, own.sum(axis=0) / np.maximum(table @ gains, 1e-30), table.min(axis=1) > 0)

    means, shares = corrected(logs, sums[:, 0]), corrected(shares, sums[:, 3])
    tables = np.array([means, variances, detection, shares])
    for row in range(n_old, len(table)) if not measured.all() else ():
        # On the genes that its study lacks, a new type is the mix of old types that it is on the others.
        mix = optimize.nnls(means[:n_old, measured].T, means[row, measured])[0]
        tables[:, row, ~measured] = np.einsum("t,ktg->kg", mix / max(mix.sum(), 1), tables[:, :n_old, ~measured])
    tables = tables.astype(np.float32)
    priority = genes.priority(tables, sizes)

    # Genes vary together as they do in each study, and as each study's types lie off the merged ones.
    weights, parts = np.sqrt(sizes) / np.sqrt(sizes).sum(), table / sizes[:, None]
    within = np.sqrt(weights @ parts)
    between = (own_means - means) * present[:, None] * np.sqrt(weights * parts.T)[:, :, None]
    axes = np.hstack(
        [within[0] * old.covariation, within[1] * new.covariation * measured[:, None], *between.swapaxes(1, 2)]
    )
    whitened = axes[priority >= 1] / noise_levels(weights @ tables[1][:, priority >= 1])[:, None]
    covariation = axes @ linalg.svd(whitened, full_matrices=False)[2][:MOST_AXES_WITH_BATCHES].T

    is_shared = types < n_old
    ratios = new.library_sizes[is_shared] / old.library_sizes[types[is_shared]]
    library_sizes = np.zeros_like(table)
    library_sizes[:n_old, 0] = old.library_sizes
    library_sizes[types, 1] = new.library_sizes / np.exp(np.average(np.log(ratios), weights=new.sizes[is_shared]))
    return Profiles.of(sizes, tables, priority, covariation.astype(np.float32), (library_sizes * parts).sum(axis=1))
