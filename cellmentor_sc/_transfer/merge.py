"""One set of profiles from those of a model and of a further study, as a fit on the cells of both would give."""

from __future__ import annotations

import numpy as np
from scipy import linalg, optimize

from .._nmf.normalisation import batch_gains
from .profiles import MOST_AXES_WITH_BATCHES, GeneChoice, Profiles, levelled, noise_levels


def merged(old: Profiles, new: Profiles, types: np.ndarray, measured: np.ndarray, genes: GeneChoice) -> Profiles:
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
        return levelled(found, own.sum(axis=0) / np.maximum(table @ gains, 1e-30), table.all(axis=1))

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
    return Profiles(sizes, *tables, priority, covariation.astype(np.float32), (library_sizes * parts).sum(axis=1))
