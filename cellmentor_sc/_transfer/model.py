"""A fitted model, and the same model for a query that lacks some of its genes."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from .._nmf.classes import Classes
from .._nmf.nnls import Projector
from .._nmf.normalisation import Normalisation
from .._runtime import Threads
from .calibration import thinned
from .classifier import Classifier, fit_classifier
from .cross_fitting import held_out_usage
from .lda import LdaEmbedding, fit_discriminant, fit_lda_embedding
from .novelty import Novelty, fit_novelty
from .projection import Projected

_MOST_ANCHORS = 3000
_MOST_THINNED = 1000


@dataclass(frozen=True)
class Reference:
    """Labelled cells, as linear values on the model's genes, in a shuffled order."""

    linear: sparse.csr_matrix
    classes: Classes
    batches: Classes
    folds: np.ndarray
    label_weights: np.ndarray

    def subset(self, cells: np.ndarray) -> Reference:
        classes, batches = self.classes.subset(cells), self.batches.subset(cells)
        return Reference(self.linear[cells], classes, batches, self.folds[cells], self.label_weights[cells])


@dataclass(frozen=True)
class Model:
    """All that a projection needs."""

    normalisation: Normalisation
    basis: np.ndarray
    fold_bases: np.ndarray
    anchors: Reference
    classifier: Classifier
    novelty: Novelty
    embedding: LdaEmbedding

    def on_genes(self, measured: np.ndarray, pool: Threads) -> Model:
        """Train all that follows W again, on the anchors as they look through the measured genes."""
        if measured.all():
            return self
        whole = self.anchors
        anchors = Reference(whole.linear[:, measured], whole.classes, whole.batches, whole.folds, whole.label_weights)
        normalisation = self.normalisation.on_genes(measured, whole.linear)
        basis, bases = self.basis[measured], self.fold_bases[:, measured]
        usage = held_out_usage(normalisation(anchors.linear), anchors.folds, basis, bases, pool)
        model = train_on_usage(anchors, usage, normalisation, basis, bases, pool)
        # Query and reference must share one space, whatever genes each has.
        target = held_out_usage(self.normalisation(whole.linear), whole.folds, self.basis, self.fold_bases, pool)
        return replace(model, embedding=model.embedding.aligned_to(usage.factors, self.embedding(target.factors)))


def train_on_usage(
    reference: Reference,
    usage: Projected,
    normalisation: Normalisation,
    basis: np.ndarray,
    bases: np.ndarray,
    pool: Threads,
) -> Model:
    """Fit the classifier, the novelty and the view to the reference's out-of-fold usage."""
    classes, gram = reference.classes, Projector(basis).gram
    discriminant = fit_discriminant(
        usage.factors, np.sqrt(gram.diagonal()), classes, reference.batches, reference.label_weights
    )
    classifier = fit_classifier(usage, classes, discriminant)

    few = reference.subset(classes.first(_MOST_THINNED))
    shallow = normalisation(thinned(few.linear, np.random.default_rng(0)))
    return Model(
        normalisation,
        basis,
        bases,
        reference.subset(classes.first(_MOST_ANCHORS)),
        classifier.with_depth(
            held_out_usage(shallow, few.folds, basis, bases, pool), few.classes.codes, few.label_weights
        ),
        fit_novelty(usage, classes, reference.label_weights, discriminant, basis, normalisation.length),
        fit_lda_embedding(usage.factors, gram, classes, discriminant),
    )
