"""A fitted model, and what it makes of a block of cells on the genes that they have."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._data.classes import Classes
from .._nmf.nnls import Projector
from .._nmf.normalisation import Normalisation, take_genes
from .classifier import Classifier, Match, ProbabilityCalibration
from .embedding import LdaEmbedding
from .novelty import ForeignGenes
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


@dataclass(frozen=True)
class Projected(Match):
    """For each cell, also its usage, the genes detected, and the share of those that is foreign."""

    factors: np.ndarray
    n_genes: np.ndarray
    foreign: np.ndarray

    @classmethod
    def joined(cls, parts: Iterable[Projected]) -> Projected:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def subset(self, cells: np.ndarray | slice) -> Projected:
        return Projected(*(values[cells] for values in vars(self).values()))

    def assign(self, cells: np.ndarray, other: Projected) -> None:
        for values, new in zip(vars(self).values(), vars(other).values(), strict=True):
            values[cells] = new

    def even_sample(self, cells: np.ndarray, batches: Classes, most: int) -> np.ndarray:
        """Return every nth position in `cells` that has any marker, in an order that depends on the cells alone."""
        order = np.lexsort((self.similarity[cells], self.n_markers[cells], self.n_genes[cells], batches.codes))
        order = order[self.n_markers[cells[order]] > 0]
        return order[:: len(order) // most + 1]


class BlockProjector:
    """A model on the `measured` genes, as a function of a block of their linear values."""

    def __init__(self, model: Model, measured: np.ndarray) -> None:
        self.measured, profiles = measured, model.profiles.on_genes(measured)
        self.classifier = Classifier(profiles, model.profiles.n_markers, model.calibration)
        self.typical_genes = float(np.median(profiles.detection.sum(axis=1)))
        self._foreign, self._in_basis = ForeignGenes(profiles), model.in_basis[measured]
        rows = measured[model.in_basis]
        self.coverage = float(rows.mean())
        self._normalise, self._project = _on_genes(model, rows), Projector(model.basis[rows])
        # A factor with little weight left on the measured genes would take any usage at all.
        kept = np.sqrt(self._project.gram.diagonal() / np.maximum((model.basis**2).sum(axis=0, dtype=float), 1e-30))
        self._damping = 1.0 if rows.all() else np.minimum(kept / max(np.median(kept), 1e-30), 1)

    def normalise(self, linear: sparse.csr_matrix) -> sparse.csr_matrix:
        """Return the values that W is fitted to."""
        return self._normalise(take_genes(linear, self._in_basis))

    def __call__(self, linear: sparse.csr_matrix) -> Projected:
        on_basis = take_genes(linear, self._in_basis)
        usage = self._project(self._normalise(on_basis)) * self._damping
        match = self.classifier.match(linear, on_basis if (self._in_basis == self.classifier.genes).all() else None)
        return Projected(
            **vars(match),
            factors=usage.astype(np.float32),
            n_genes=np.diff(linear.indptr),
            foreign=self._foreign(linear),
        )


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
