"""Two names in a reference that seem to stand for one type."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from .._data.classes import Classes
from .gene_sums import VALUES, gene_sums
from .matching import FEWEST_SHARED_GENES, Study, overlaps, shared_genes

# A rarer type is missing from a batch by chance.
_FEWEST_CELLS = 20
_MOST_COMPARISONS = 10
# A warning asks for more than a link: most cells of both types, and markers about as alike as in the median link.
_LEAST_SHARE, _LEAST_RELATIVE_AGREEMENT = 0.6, 0.85


def likely_synonyms(linear: sparse.csr_matrix, classes: Classes, batches: Classes) -> list[tuple[int, int]]:
    """Return the pairs of types that no batch has both of, and that match between the batches that have most."""
    table = classes.table(batches)
    homes, is_common = table.argmax(axis=1), table.max(axis=1) >= _FEWEST_CELLS
    are_apart = (table @ table.T == 0) & is_common & is_common[:, None]
    if not are_apart.any():
        return []
    profiles, pairs = normalize(gene_sums(linear, classes)[VALUES]), np.argwhere(np.triu(are_apart))
    nearest_first = pairs[np.argsort(-(profiles @ profiles.T)[tuple(pairs.T)], kind="stable")]
    found = set()
    for compared in list(dict.fromkeys(map(tuple, np.sort(homes[nearest_first]))))[:_MOST_COMPARISONS]:
        cells = [batches.codes == batch for batch in compared]
        first, second = (Study(linear[own], Classes.of(classes.codes[own])) for own in cells)
        genes = shared_genes(first, second)
        links = overlaps(first, second, genes, None) if genes.sum() >= FEWEST_SHARED_GENES else []
        for link in links:
            a, b = sorted(int(np.flatnonzero(table[:, at])[own]) for at, own in zip(compared, link.types, strict=True))
            least = _LEAST_RELATIVE_AGREEMENT * np.median([other.agreement for other in links])
            if are_apart[a, b] and min(link.shares) >= _LEAST_SHARE and link.agreement >= least:
                found.add((a, b))
    return sorted(found)
