"""A fitted model, and the usage of its factors by cells that may lack some of its genes."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._nmf.nnls import Projector
from .._nmf.normalisation import Normalisation
from .classifier import ProbabilityCalibration
from .embedding import LdaEmbedding
from .profiles import Profiles


@dataclass(frozen=True)
class Model:
    """All that a projection needs. `in_basis` marks the genes of W among those of the profiles."""

    profiles: Profiles
    calibration: ProbabilityCalibration
    in_basis: np.ndarray
    normalisation: Normalisation
    basis: np.ndarray
    typical_usage: np.ndarray
    embedding: LdaEmbedding


class FactorProjector:
    """The factors on the `measured` genes of a model, as a function of the linear values of its `genes`."""

    def __init__(self, model: Model, measured: np.ndarray) -> None:
        self.genes = model.in_basis[measured]
        rows = measured[model.in_basis]
        self.coverage = float(rows.mean())
        self._normalise, self._project = _on_genes(model, rows), Projector(model.basis[rows])
        # A factor with little weight left on the measured genes would take any usage at all.
        kept = np.sqrt(self._project.gram.diagonal() / np.maximum((model.basis**2).sum(axis=0, dtype=float), 1e-30))
        self._damping = 1.0 if rows.all() else np.minimum(kept / max(np.median(kept), 1e-30), 1)

    def __call__(self, linear: sparse.csr_matrix) -> np.ndarray:
        usage = self._project(self._normalise(linear))
        return np.asarray(usage * self._damping, dtype=np.float32)


def _on_genes(model: Model, rows: np.ndarray) -> Normalisation:
    """Return the normalisation that gives typical cells about the same values from some of the genes of W."""
    whole, profiles = model.normalisation, model.profiles.on_genes(model.in_basis)
    if rows.all():
        return whole

    def share(table: np.ndarray) -> float:
        return float(profiles.type_weights @ (table[:, rows].sum(axis=1) / np.maximum(table.sum(axis=1), 1e-30)))

    squares = (profiles.means**2 + profiles.variances) * whole.gene_scales**2
    total = max(whole.total * share(profiles.shares), 1e-3)
    return Normalisation(total, whole.gene_scales[rows], whole.length * np.sqrt(share(squares)))
