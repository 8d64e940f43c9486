"""Apply every breast tree to every other breast cohort: whole, in random fifties, and in selected parts.

Run as `python benchmarks/next_cohort.py [fifties a pair] [seed]`, with CELLMENTOR_DATA set to the folder of real data.
"""

from __future__ import annotations

import logging
import sys
import warnings
from itertools import permutations

import anndata as ad
import numpy as np
import pandas as pd
from _studies import read_study
from cohorts import grown, three_lines

import cellmentor_sc as cms

ENOUGH = 0.85


def breast_cohorts() -> dict[str, ad.AnnData]:
    """Return each cohort on the PAM50 genes that it has. The two of TCGA are the same patients on two scales."""
    names = {"TCGA z": "tcga_brca_cbio_zscores", "TCGA FPKM": "tcga_brca_log_fpkm", "SCAN-B": "scanb_400"}
    cohorts = {name: read_study(file, "cohorts") for name, file in (names | {"NKI": "nki_150"}).items()}
    cohorts["SCAN-B"].obs["er"] = cohorts["SCAN-B"].obs["er_status"]
    cms.pp.map_genes(nki := cohorts["NKI"], gene_symbols="entrez_id", key_added="current")
    probes = nki.to_df().T.groupby(nki.var["current"].to_numpy()).mean().T
    cohorts["NKI"] = ad.AnnData(probes, nki.obs)
    panel = cohorts["TCGA z"].var_names
    return {name: cohort[:, cohort.var_names.isin(panel)].copy() for name, cohort in cohorts.items()}


def selected_parts(obs: pd.DataFrame) -> dict[str, pd.Series]:
    parts = {}
    if "subtype" in obs:
        subtype = obs["subtype"]
        parts |= {name: subtype == name for name in subtype.cat.categories}
        parts |= {f"all but {name}": subtype != name for name in ("Basal", "Her2", "LumA")}
        for pair in (["LumA", "Basal"], ["LumA", "LumB"], ["Her2", "Basal"]):
            parts[" and ".join(pair)] = subtype.isin(pair)
    if "er" in obs:
        negative, high = obs["er"] == 0, obs["grade"].astype(str).str.contains("3")
        parts |= {"ER-negative": negative, "ER-positive": ~negative, "grade 3": high, "grade 1 or 2": ~high}
        parts["43% ER-negative"] = negative | ((~negative).cumsum() <= negative.sum() * 57 / 43)
    return {name: rows for name, rows in parts.items() if rows.sum() >= 30}


def placed(new: ad.AnnData, tree: ad.AnnData, **options: object) -> pd.DataFrame | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return cms.tl.apply_tree(new, tree, copy=True, **options).obs
    except ValueError:
        return None


def kept(part: ad.AnnData, tree: ad.AnnData, whole: pd.DataFrame, **options: str) -> float:
    """Return the share of a part that keeps its leaf of the whole cohort, or NaN if the part is refused."""
    alone = placed(part, tree, **options)
    return np.nan if alone is None else float(np.mean(alone["vis_split"] == whole["vis_split"][part.obs_names]))


def main(n_fifties: int = 26, seed: int = 1) -> None:
    logging.getLogger("cellmentor_sc").setLevel(logging.ERROR)
    cohorts, rng, records = breast_cohorts(), np.random.default_rng(seed), []
    trees = {name: grown(cohort, 3 if name == "NKI" else 4) for name, cohort in cohorts.items()}
    trees["TCGA z"] = three_lines(cohorts["TCGA z"])
    for first, second in permutations(cohorts, 2):
        tree, cohort, pair = trees[first], cohorts[second], f"{first} to {second}"
        whole = placed(cohort, tree)
        records.append((pair, "whole", "", np.nan if whole is None else 1))
        if whole is None:
            continue
        for _ in range(n_fifties):
            records.append((pair, "fifty", "", kept(cohort[rng.choice(cohort.n_obs, 50, replace=False)], tree, whole)))
        for name, rows in selected_parts(cohort.obs).items():
            records.append((pair, "part", name, kept(cohort[rows], tree, whole)))
            if "ER" in name and "er" in tree.obs:
                records.append((pair, "part, by ER", name, kept(cohort[rows], tree, whole, calibrate_on="er")))

    table = pd.DataFrame(records, columns=["pair", "kind", "part", "kept"])
    figures = {"tried": "size", "placed": "count", "mean": "mean", "least": "min"}
    summary = table.groupby("kind", sort=False)["kept"].agg(**figures, under_85=lambda share: (share < ENOUGH).sum())
    print(summary.round(3), table[table["kept"] < ENOUGH].round(2).to_string(index=False), sep="\n\n")
    parts = table[table["kind"] == "part"].groupby("part", sort=False)["kept"].agg(**figures)
    print(parts.round(2))

    colon = read_study("tcga_colon_log_fpkm", "cohorts")
    for name, tree in trees.items():
        ways = {"whole": [placed(colon, tree)], "same_mix": [placed(colon, tree, scaling="same_mix")]}
        ways["calibrate_on"] = [placed(colon, tree, calibrate_on=cohorts["TCGA FPKM"])]
        ways["in fours"] = [placed(colon[at : at + 4], tree) for at in range(0, colon.n_obs, 4)]
        named = {
            way: sum(sum(~obs["vis_split_outside"]) for obs in found if obs is not None) for way, found in ways.items()
        }
        print(f"of {colon.n_obs} colon tumours, given a leaf of {name} and not outside:", named)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
