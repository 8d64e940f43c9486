"""Gene programs: `python benchmarks/programs.py cnmf|planted|faint|kang|tissues|melanoma|bulk|patients [--starts N]`.

`cnmf` needs that package. It is given the true number of factors, and its usage both as it is and as shares of a cell.
"""

import argparse
import contextlib
import io
import os
import time
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import anndata as ad
import numpy as np
import pandas as pd
from _measure import seconds
from _planted import Tissue
from _studies import read_study
from sklearn.metrics import roc_auc_score

import cellmentor_sc as cms

N_TYPES, N_CELLS, N_GENES = 12, 8000, 4000


def best_r(wanted: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Return the correlation of each wanted column with its best match, or 0 if nothing was found."""
    size = wanted.shape[1]
    return np.corrcoef(wanted.T, np.transpose(found))[:size, size:].max(axis=1, initial=0)


def recovery(cells: ad.AnnData) -> np.ndarray:
    """Return r for the usage of both planted activities, and then for their genes."""
    usage, genes = cells.obsm["X_programs"], cells.varm["programs"]
    return np.array([best_r(cells.obsm["planted"], usage), best_r(cells.varm["planted"], genes)])


def beside_cnmf(n_starts: int) -> None:
    from cnmf import cNMF

    tissue, rank = Tissue(0, N_TYPES, N_GENES), N_TYPES + 2
    cells = tissue.cells(tissue.activity(N_CELLS))
    cms.tl.programs(cells[:1000], "cell_type", n_starts=2, copy=True)  # Compiling is not timed.
    ours = seconds(lambda: cms.tl.programs(cells, "cell_type", n_starts=n_starts))
    with TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        ad.AnnData(cells.X, cells.obs, cells.var).write_h5ad(counts := str(Path(folder, "counts.h5ad")))
        peer, start = cNMF(folder, "planted"), time.perf_counter()
        peer.prepare(counts, [rank], n_iter=n_starts, seed=1)
        factorising = seconds(peer.factorize)
        peer.combine()
        # The filter of outlying starts needs at least four of them.
        peer.consensus(rank, 2.0, max(0.3, 1 / n_starts), show_clustering=False, build_ref=False)
        theirs = time.perf_counter() - start
        usage, scores, *_ = peer.load_results(rank, 2.0, norm_usage=False)
    usages = np.hstack([usage, usage.div(usage.sum(axis=1), axis=0)])
    scores = scores.reindex(cells.var_names).fillna(0)
    print(f"{N_CELLS:,} cells, {N_GENES:,} genes, {N_TYPES} types, {n_starts} starts")
    print("tl.programs: {:.1f} s, r of usage {}, r of genes {}".format(ours, *recovery(cells).round(3)))
    print(
        f"cNMF: {theirs:.1f} s ({factorising:.1f} s in its starts), r of usage "
        f"{best_r(cells.obsm['planted'], usages).round(3)}, r of genes {best_r(cells.varm['planted'], scores).round(3)}"
    )
    print(f"{theirs / ours:.1f} times as fast, with {cells.obsm['X_programs'].shape[1]} programs reported")


def planted(n_starts: int) -> None:
    for n_genes, is_dirty in product((1500, 6000), (False, True)):
        n_false, n_found, found = [], [], []
        for seed in range(10):
            tissue = Tissue(seed, n_genes=n_genes)
            for activity, numbers in ((np.zeros((1500, 2)), n_false), (tissue.activity(1500), n_found)):
                cells = tissue.cells(activity, is_dirty=is_dirty)
                cms.tl.programs(cells, "cell_type", n_starts=n_starts)
                numbers.append(cells.obsm["X_programs"].shape[1])
            found.append(recovery(cells))
        print(f"{n_genes} genes, {'dirty' if is_dirty else 'clean'}: with none planted {n_false}, with two {n_found}")
        print(
            f"  r of usage and of genes: least {np.min(found, (0, 2)).round(3)}, mean {np.mean(found, (0, 2)).round(3)}"
        )


def faint(n_starts: int) -> None:
    """Add to 40 genes of low mean, in a quarter of the cells of a real study, about half a count each."""
    for name, seed in product(("pbmc_3k", "pbmc_kang_ctrl", "pancreas_baron"), (1, 2)):
        cells, rng = read_study(name), np.random.default_rng(seed)
        counts, is_active = cells.X.toarray(), rng.random(cells.n_obs) < 0.25
        means, depths = counts.mean(axis=0), counts.sum(axis=1)
        genes = rng.choice(np.flatnonzero((means > 0.05) & (means < 0.3)), 40, replace=False)
        counts[:, genes] += rng.poisson((0.5 * is_active * depths / depths.mean())[:, None], (cells.n_obs, 40))
        cells.X = counts
        cms.tl.programs(cells, "cell_type", n_starts=n_starts)
        best = max((roc_auc_score(is_active, usage) for usage in cells.obsm["X_programs"].T), default=0.5)
        known = roc_auc_score(is_active, counts[:, genes].sum(axis=1) / counts.sum(axis=1))
        print(f"{name}: AUROC {best:.3f} for the best program, and {known:.3f} for the sum of the planted genes")


def melanoma(n_starts: int) -> None:
    cells = ad.concat([read_study(f"melanoma_sadefeldman_{part}") for part in "ab"])
    table = pd.read_csv(Path(os.environ["CELLMENTOR_DATA"], "files", "melanoma_sadefeldman_response.csv"), index_col=0)
    cells.obs["response"] = cells.obs["batch"].astype(str).map(table["respond"])
    for label_key in ("cell_type", None):
        samples = cms.tl.aggregate_samples(cms.tl.programs(cells, label_key, n_starts=n_starts, copy=True), "batch")
        tests = cms.tl.describe_groups(samples[:, samples.var["kind"] == "program"].copy(), "response")
        print(f"{label_key=}", tests.sort_values("p_value").to_string(), sep="\n")


def bulk(n_starts: int) -> None:
    """Learn on half of Kang's cells. Sum the others into samples with unequal shares of types and treatment."""
    cells, rng = _kang_cells(), np.random.default_rng(0)
    reference, cells = cms.tl.programs(cells[::2], "cell_type", n_starts=n_starts, copy=True), cells[1::2]
    genes = cms.get.factor_genes(reference, n_genes=5)
    interferon = genes["source"][genes["target"] == "ISG15"].iloc[0]
    types, treated, sums = pd.factorize(cells.obs["cell_type"])[0], rng.random(60), []
    for share in treated:
        odds = (rng.dirichlet(20 * np.bincount(types) / len(types)) / np.bincount(types))[types]
        odds *= np.where(cells.obs["batch"] == "stim", share, 1 - share)
        sums.append(np.ravel(cells.X[rng.choice(len(odds), 500, p=odds / odds.sum())].sum(axis=0)))
    for spread in (0, 1):
        found = []
        for _ in range(10 if spread else 1):
            samples = ad.AnnData((sums * rng.lognormal(0, spread, cells.n_vars)).astype(np.float32), var=cells.var)
            cms.tl.programs(samples, reference=reference)
            found.append(np.corrcoef(cms.get.usage(samples)[interferon], treated)[0, 1])
        print(f"gene factors with a spread of {spread} in logs: r from {min(found):.3f} to {max(found):.3f}")


def _kang_cells() -> ad.AnnData:
    return ad.concat([read_study(f"pbmc_kang_{name}") for name in ("ctrl", "stim")], index_unique="-")


def kang(n_starts: int) -> None:
    cells = _kang_cells()
    _reproduce("Kang", cells, n_starts)
    usage, genes = cms.get.usage(cells), cms.get.factor_genes(cells, n_genes=10)
    for name in genes["source"][genes["target"] == "ISG15"]:
        print(f"  {name}: AUROC {roc_auc_score(cells.obs['batch'] == 'stim', usage[name]):.3f}")
    cms.tl.programs(cells, n_starts=n_starts)
    best = max(roc_auc_score(cells.obs["batch"] == "stim", usage) for usage in cells.obsm["X_programs"].T)
    print(f"  without labels: AUROC {best:.3f}")


def tissues(n_starts: int) -> None:
    for name in ("pancreas_baron", "pancreas_segerstolpe", "pbmc_3k", "melanoma_sadefeldman_b"):
        _reproduce(name, read_study(name), n_starts)


def _reproduce(name: str, cells: ad.AnnData, n_starts: int) -> None:
    def run(part: ad.AnnData, seed: int) -> ad.AnnData:
        return cms.tl.programs(part, "cell_type", n_starts=n_starts, rng=seed, copy=True)

    cms.tl.programs(cells, "cell_type", n_starts=n_starts)
    print(f"{name}, {cells.n_obs:,} cells: {', '.join(cells.uns['programs']['names'])}")
    others = [run(cells, seed) for seed in (1, 2, 3)]
    genes = np.min([best_r(cells.varm["programs"], other.varm["programs"]) for other in others], axis=0)
    usage = np.min([best_r(cells.obsm["X_programs"], other.obsm["X_programs"]) for other in others], axis=0)
    n_back = (np.minimum(genes, usage) >= 0.9).sum()
    print(f"  three other seeds: {n_back} of {len(genes)}, least r of genes {genes.min():.3f}, usage {usage.min():.3f}")
    halves = best_r(run(cells[::2], 0).varm["programs"], run(cells[1::2], 0).varm["programs"])
    print(f"  one half of the cells in the other: {(halves >= 0.7).sum()} of {len(halves)} at r ≥ 0.7")


def patients(n_starts: int) -> None:
    """Test cohorts of 24 patients, who each have their own mix of types and level of activity."""
    patient = np.arange(24).repeat(100)
    is_case = patient % 2 == 1
    for difference in ("none", "mix of types", "depth"):
        p_values: dict[str, list[float]] = {"share": [], "program": []}
        for seed in range(100 if difference == "none" else 30):
            tissue = Tissue(seed, n_genes=400)
            odds = tissue.rng.dirichlet(40 * tissue.shares, 24)[patient]
            odds[:, 0] *= np.where(is_case & (difference == "mix of types"), 3, 1)
            types = (tissue.rng.random((len(odds), 1)) * odds.sum(axis=1, keepdims=True) > odds.cumsum(axis=1)).sum(1)
            activity = tissue.activity(len(odds), tissue.rng.beta(6, 14, (24, 2))[patient])
            activity[:, 0] *= types == 0
            cells = tissue.cells(activity, types=types, depth=np.where(is_case & (difference == "depth"), 750, 1500))
            cells.obs = cells.obs.assign(patient=patient, is_case=is_case)
            cms.tl.programs(cells, "cell_type", n_starts=n_starts)
            samples = cms.tl.aggregate_samples(cells, "patient")
            tests = cms.tl.describe_groups(samples, "is_case")["p_value"]
            for kind, found in p_values.items():
                found += list(tests[samples.var["kind"] == kind])
        shares = ", ".join(f"{np.mean(np.less(p, 0.05)):.1%} of {len(p)} {kind}s" for kind, p in p_values.items())
        print(f"true difference: {difference}. p < 0.05 for {shares}")


if __name__ == "__main__":
    parts = {
        "cnmf": beside_cnmf,
        **{part.__name__: part for part in (planted, faint, kang, tissues, melanoma, bulk, patients)},
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--starts", type=int)
    arguments = parser.parse_args()
    parts[arguments.part](arguments.starts or (20 if arguments.part == "cnmf" else 50))
