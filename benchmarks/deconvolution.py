"""Score shares of cells on real samples, pseudobulk and spots, beside NNLS, nu-SVR and RCTD (`pip install rctd-py`)."""

import argparse
import logging
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from _pairs import MAIN
from _studies import read_study
from anndata import AnnData
from scipy import optimize, sparse
from sklearn.svm import NuSVR

import cellmentor_sc as cms
from cellmentor_sc._deconvolution.signature import TECHNICAL_GENES, choose_markers

BLOOD = ["pbmc_monaco", "pbmc_finotello", "pbmc_sdy420", "immune_mixtures_gedit", "blood_newman"]
PAIRS = ["pbmc3k_to_kang", "zheng_to_pbmc3k", "breast_patients", "lung_facs_to_droplet", "baron_to_segerstolpe"]
FEWEST_CELLS, MOST_COUNTS = 20, 10_000


@dataclass(frozen=True)
class Task:
    """Linear mixtures, their true shares, and for each column of those that is scored, the reference's types in it."""

    name: str
    reference: AnnData
    mixtures: AnnData
    truth: pd.DataFrame
    parts: dict[str, list[str]]

    def scores(self, estimate: pd.DataFrame) -> tuple[float, float]:
        """Return the types' mean correlation across samples, and the mean absolute error, among the scored types."""
        found = np.column_stack([estimate[types].sum(axis=1) for types in self.parts.values()]) + 1e-15
        true = self.truth[list(self.parts)].to_numpy(dtype=float) + 1e-15
        found, true = (table / table.sum(axis=1, keepdims=True) for table in (found, true))
        r = [np.corrcoef(a, b)[0, 1] if a.std() > 1e-9 else 0 for a, b in zip(found.T, true.T, strict=True)]
        return float(np.mean(r)), float(np.abs(found - true).mean())

    def profiles(self) -> pd.DataFrame:
        """Return types x genes: the mean counts of a cell."""
        labels, counts = self.reference.obs["cell_type"].astype(str).to_numpy(), sparse.csr_matrix(self.reference.X)
        means = {name: np.ravel(counts[labels == name].mean(axis=0)) for name in np.unique(labels)}
        return pd.DataFrame(means, self.reference.var_names, dtype=float).T


def real_tasks() -> Iterator[Task]:
    for name in [*BLOOD, "retina_batch2"]:
        reference = read_study("pbmc_3k") if name in BLOOD else read_study(f"profiles_{name}", "bulk")
        mixtures = read_study(f"bulk_{name}", "bulk")
        mixtures.X = np.exp2(mixtures.X) if mixtures.uns["log2"] else mixtures.X
        truth = mixtures.obsm.pop("truth")
        parts = mixtures.uns.get("truth_to_reference", {column: [column] for column in truth})
        yield Task(name, reference, mixtures, truth, {column: list(types) for column, types in parts.items()})


def simulated_tasks(*, spots: bool) -> Iterator[Task]:
    """Sum cells of another study than the reference: 30 samples of 500, or 300 spots of 2 to 8."""
    for name in PAIRS:
        pair, rng = MAIN[name](), np.random.default_rng(0)
        labels, known = np.asarray(pair.truth, dtype=str), np.unique(pair.reference.obs["cell_type"])
        pools = {kind: pool for kind in known if len(pool := np.flatnonzero(labels == kind)) >= FEWEST_CELLS}
        sizes = rng.integers(2, 9, 300) if spots else np.full(30, 500)
        numbers = np.array([rng.multinomial(size, rng.dirichlet(np.ones(len(pools)))) for size in sizes])
        cells = [np.concatenate(list(map(rng.choice, pools.values(), row))) for row in numbers]
        chosen = sparse.csr_matrix([np.bincount(row, minlength=len(labels)) for row in cells], dtype=float)
        sums = (chosen @ sparse.csr_matrix(pair.query.X)).toarray()
        if spots:
            counts = (sums + rng.random(sums.shape)).astype(int)
            sums = rng.binomial(counts, (MOST_COUNTS / sums.sum(axis=1, keepdims=True)).clip(max=1))
        mixtures, truth = AnnData(sums.astype(np.float32), var=pair.query.var[[]]), numbers / sizes[:, None]
        yield Task(name, pair.reference, mixtures, pd.DataFrame(truth, columns=[*pools]), {k: [k] for k in pools})


def cellmentor(task: Task, *, alone: bool = False) -> pd.DataFrame:
    model = cms.tl.cellmentor(task.reference, "cell_type", copy=True)
    cohorts = [task.mixtures[[row]] for row in range(task.mixtures.n_obs)] if alone else [task.mixtures]
    return pd.concat(cms.tl.deconvolve(rows, model, copy=True).obsm["cellmentor_shares"] for rows in cohorts)


def on_markers(task: Task) -> tuple[pd.DataFrame, np.ndarray]:
    """Give a plain regression the same kind of markers as CellMentor has, and profiles that yield shares of cells."""
    profiles = task.profiles()
    genes = profiles.columns[profiles.any()].intersection(task.mixtures.var_names)
    profiles = profiles[[gene for gene in genes if not TECHNICAL_GENES.match(gene)]]
    profiles = profiles.iloc[:, choose_markers(profiles.to_numpy())]
    return profiles, task.mixtures[:, profiles.columns].to_df().to_numpy(dtype=float)


def nnls(task: Task) -> pd.DataFrame:
    profiles, samples = on_markers(task)
    return pd.DataFrame([optimize.nnls(profiles.T, sample)[0] for sample in samples], columns=profiles.index)


def nu_svr(task: Task) -> pd.DataFrame:
    """As CIBERSORT: the best of three linear fits on standardised values, without negative coefficients."""
    profiles, samples = on_markers(task)
    design, rows = ((profiles - profiles.to_numpy().mean()) / profiles.to_numpy().std()).to_numpy().T, []
    for sample in samples:
        target = (sample - sample.mean()) / (sample.std() or 1)
        fits = [NuSVR(nu=nu, kernel="linear").fit(design, target).coef_[0].clip(0) + 1e-15 for nu in (0.25, 0.5, 0.75)]
        rows.append(min(fits, key=lambda fit: np.sum((design @ fit / fit.sum() - target) ** 2)))
    return pd.DataFrame(rows, columns=profiles.index)


def rctd(task: Task) -> pd.DataFrame:
    """Run the full mode on rounded values, and divide its shares of RNA by the types' library sizes."""
    import rctd

    reference, mixtures = task.reference.copy(), task.mixtures.copy()
    # Mean profiles need scaling up to pass for counts, and deep samples down: its likelihood ends at 1,000 counts.
    mixtures.X = sparse.diags((1e5 / np.ravel(mixtures.X.sum(axis=1))).clip(max=1)) @ mixtures.X
    counts = reference.X * (1000 if reference.obs["cell_type"].is_unique else 1)
    reference.X, mixtures.X = (sparse.csr_matrix(values).rint() for values in (counts, mixtures.X))
    config = rctd.RCTDConfig(UMI_min=1, counts_MIN=1, UMI_max=10**12, compile=False)
    result = rctd.run_rctd(mixtures, rctd.Reference(reference, cell_min=1, min_UMI=1), mode="full", config=config)
    weights = pd.DataFrame(result.weights.clip(0), np.flatnonzero(result.pixel_mask), result.cell_type_names)
    return weights.reindex(range(mixtures.n_obs)) / task.profiles().sum(axis=1)


METHODS = {
    "cellmentor": cellmentor,
    "one_by_one": lambda task: cellmentor(task, alone=True),
    "nnls": nnls,
    "nu_svr": nu_svr,
    "rctd": rctd,
}
GROUPS = {
    "real": real_tasks,
    "pseudobulk": lambda: simulated_tasks(spots=False),
    "spots": lambda: simulated_tasks(spots=True),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["cellmentor", "nnls", "nu_svr"])
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=list(GROUPS))
    arguments = parser.parse_args()
    logging.getLogger("cellmentor_sc").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    for group in arguments.groups:
        tasks = list(GROUPS[group]())
        for method in arguments.methods:
            scores = {task.name: task.scores(METHODS[method](task)) for task in tasks}
            table = pd.DataFrame(scores, ["r", "error"]).assign(mean=lambda table: table.mean(axis=1))
            print(f"{group}, {method}", table.round(3).to_string(), sep="\n", end="\n\n", flush=True)
