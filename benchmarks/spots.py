"""Time the deconvolution's kernel beside the same steps on scipy's NNLS, and a whole section from disk, on one core."""

import argparse
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import anndata as ad
import numpy as np
from _measure import best_seconds, in_new_process, seconds
from _resampled import resampled, studies
from scipy import optimize, sparse

import cellmentor_sc as cms
from cellmentor_sc._deconvolution.regression import DAMPING, DEGREES_OF_FREEDOM, N_STEPS, Regression, relative
from cellmentor_sc._runtime import threads
from cellmentor_sc._transfer.adata.format import MODEL_FORMAT

CELLS_IN_A_SPOT, SPOTS_AT_ONCE, N_COMPARED = 5, 5000, 1000


def spots(study: ad.AnnData, n_spots: int, seed: int) -> ad.AnnData:
    cells = resampled(study, CELLS_IN_A_SPOT * n_spots, seed=seed)
    sums = sparse.kron(sparse.eye(n_spots), np.ones((1, CELLS_IN_A_SPOT)), "csr") @ cells.X
    return ad.AnnData(sums.astype(np.float32), var=cells.var)


def on_scipy(regression: Regression, samples: np.ndarray) -> np.ndarray:
    design, amounts = np.ascontiguousarray(regression.profiles.T), np.tile(regression.start, (len(samples), 1))
    for own, sample, unit in zip(amounts, *relative(samples), strict=True):
        for _ in range(N_STEPS):
            fit = design @ own
            variances = fit * unit + regression.dispersions * (fit + regression.background) ** 2
            roots = 1 / np.sqrt(variances + (sample - fit) ** 2 / DEGREES_OF_FREEDOM)
            own[:] = DAMPING * own + (1 - DAMPING) * optimize.nnls(design * roots[:, None], sample * roots)[0]
    return amounts


def kernel(reference: ad.AnnData, few: ad.AnnData) -> None:
    markers = cms.tl.deconvolve(few, reference, copy=True).uns["cellmentor_shares"]["markers"]
    named, samples = MODEL_FORMAT.decode(reference.uns["cellmentor"]), few[:, markers].X.toarray().astype(float)
    profiles = named.model.profiles.shares[:, np.isin(named.profile_genes, markers)].astype(float)
    regression = Regression.learn(profiles / profiles.mean(axis=1, keepdims=True), samples)
    ours, theirs = best_seconds(partial(regression, samples), partial(on_scipy, regression, samples))
    print(
        f"{profiles.shape[0]} types, {profiles.shape[1]} markers: {few.n_obs / ours:,.0f} spots a second,",
        f"{theirs / ours:.1f} x those on scipy.optimize.nnls;",
        f"the answers differ by {np.abs(regression(samples) - on_scipy(regression, samples)).max():.0e}",
    )


def from_disk(section: Path, model: Path) -> float:
    return seconds(lambda: cms.tl.deconvolve(ad.read_h5ad(section, backed="r"), model, n_jobs=1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spots", type=int, default=100_000)
    n_spots, (name, reference, query) = parser.parse_args().spots, studies()
    print(f"On {name}")
    cms.tl.cellmentor(reference, "cell_type")
    with threads(1):
        kernel(reference, spots(query, min(N_COMPARED, n_spots), 0))
    with TemporaryDirectory() as folder:
        section, model = Path(folder, "section.h5ad"), Path(folder, "model.h5")
        parts = [spots(query, min(SPOTS_AT_ONCE, n_spots - at), at) for at in range(0, n_spots, SPOTS_AT_ONCE)]
        ad.concat(parts, index_unique="-").write_h5ad(section)
        cms.write_model(reference, model)
        taken, peak = in_new_process(from_disk, section, model)
        print(f"{n_spots:,} spots from a file of {section.stat().st_size / 1e9:.1f} GB: {taken:.1f} s, {peak:.2f} GB")
