"""The pairs of real studies. docs/benchmarks.md says where each file comes from."""

from dataclasses import dataclass
from functools import partial

import anndata as ad
from _scores import Task
from _studies import read_study


@dataclass(frozen=True)
class Pair:
    """The file of the reference, and the files that together are the query."""

    reference: str
    queries: list[str]
    coarse: bool = False
    folder: str = "cells"

    def __call__(self) -> Task:
        query = ad.concat([self._read(name) for name in self.queries], index_unique="-")
        return Task.hiding_labels(self._read(self.reference), query)

    def _read(self, name: str) -> ad.AnnData:
        cells = read_study(name, self.folder)
        # A study whose types are all broad has no coarse column.
        if self.coarse and "cell_type_coarse" in cells.obs:
            cells.obs["cell_type"] = cells.obs["cell_type_coarse"]
        cells.obs = cells.obs[["cell_type", "batch"]].copy()
        return cells


tissues = partial(Pair, folder="tissues")
CHEMISTRIES = ["pbmc_symphony_3pv1", "pbmc_symphony_3pv2", "pbmc_symphony_5p"]

PANCREAS_AND_BLOOD = {
    "baron_to_segerstolpe": Pair("pancreas_baron", ["pancreas_segerstolpe"]),
    "baron_to_four_protocols": Pair("pancreas_baron", ["pancreas_panc8small"]),
    "kang_ctrl_to_stim": Pair("pbmc_kang_ctrl", ["pbmc_kang_stim"]),
    "pbmc3k_to_kang": Pair("pbmc_3k", ["pbmc_kang_ctrl", "pbmc_kang_stim"]),
    "zheng_to_pbmc3k": Pair("pbmc_zheng_sorted", ["pbmc_3k"], coarse=True),
    "across_10x_chemistries": Pair("pbmc_symphony_3pv2", ["pbmc_symphony_3pv1", "pbmc_symphony_5p"]),
    "melanoma_across_patients": Pair("melanoma_sadefeldman_a", ["melanoma_sadefeldman_b"]),
    "rna_mixtures": Pair("rnamix_celseq2", ["rnamix_sortseq"]),
}

WIDE_GROUPS = {
    "studies": {
        "brain_zeisel_to_tabulamuris": tissues("cortex_zeisel_classes", ["brain_tabulamuris"], coarse=True),
        "hippocampus_zeisel_to_saunders": tissues("cortex_zeisel_classes", ["hippocampus_saunders"]),
        "motorcortex_10x_to_patchseq": tissues("motorcortex_a", ["motorcortex_patchseq"], coarse=True),
        "lung_facs_to_droplet": tissues("lung_tabulamuris_broad", ["lung_tabulamuris_droplet"]),
        "lung_tabulamuris_to_zilionis": tissues("lung_tabulamuris", ["lung_zilionis"]),
        "heart_to_aorta": tissues("heart_tabulamuris", ["aorta_tabulamuris"]),
        "pbmc_ding_protocols": tissues("pbmc_ding_dropseq", ["pbmc_ding_indrops"]),
        "celllines_genotype": tissues("celllines_celseq2", ["celllines_dropseq", "celllines_celseq2_five"]),
    },
    "species_and_nuclei": {
        "brain_mouse_to_human": tissues("brain_tabulamuris", ["brain_darmanis_as_mouse"], coarse=True),
        "brain_zeisel_to_human": tissues("cortex_zeisel_classes", ["brain_darmanis_as_mouse"], coarse=True),
        "human_cells_to_nuclei": tissues("brain_darmanis", ["humanm1_classes"]),
        "human_nuclei_to_cells": tissues("humanm1_classes", ["brain_darmanis_with_fetal"]),
        "breast_cells_to_nuclei": tissues("breast_cells", ["breast_nuclei"]),
    },
    "spatial": {
        "breast_10x_to_xenium": tissues("breast_wu_broad", ["breast_xenium"]),
        "cortex_10x_to_seqfishplus": tissues("motorcortex_classes", ["cortex_seqfishplus"]),
        "cortex_10x_to_starmap": tissues("motorcortex_classes", ["visualcortex_starmap"]),
        "cortex_zeisel_to_seqfishplus": tissues("cortex_zeisel_classes", ["cortex_seqfishplus"]),
        "cortex_zeisel_to_starmap": tissues("cortex_zeisel_classes", ["visualcortex_starmap"]),
    },
    "tumours": {
        "breast_malignant_new": tissues("breast_wu_cid4471_normal", ["breast_wu_cid44991"]),
        "breast_patients": tissues("breast_wu_cid4471", ["breast_wu_cid44991"]),
        "breast_patients_reverse": tissues("breast_wu_cid44991", ["breast_wu_cid4471"]),
        "tumour_headneck_to_breast": tissues("headneck_puram", ["breast_wu_broad"]),
    },
    "fine_types": {
        "cortex_zeisel_mice": tissues("cortex_zeisel_a", ["cortex_zeisel_b"]),
        "motorcortex_libraries": tissues("motorcortex_a", ["motorcortex_b"]),
        "humanm1_donors": tissues("humanm1_donor1", ["humanm1_donor2"]),
        "marrow_batches": tissues("marrow_paul_a", ["marrow_paul_b"]),
        "marrow_facs_labels": tissues("marrow_paul_facs_a", ["marrow_paul_facs_b"]),
        "embryo_seqfish_sections": tissues("embryo_seqfish_z2", ["embryo_seqfish_z5"]),
    },
}
WIDE = {name: pair for group in WIDE_GROUPS.values() for name, pair in group.items()}
MAIN = PANCREAS_AND_BLOOD | WIDE

# Other pairings of the first studies. Like all pairs above, they were in view when the defaults were chosen.
WATCHED = {
    "kang_to_zheng": Pair("pbmc_kang_ctrl", ["pbmc_zheng_sorted"], coarse=True),
    "kang_ctrl_to_pbmc3k": Pair("pbmc_kang_ctrl", ["pbmc_3k"]),
    "segerstolpe_to_baron": Pair("pancreas_segerstolpe", ["pancreas_baron"]),
    "melanoma_reversed": Pair("melanoma_sadefeldman_b", ["melanoma_sadefeldman_a"]),
    "rna_mixtures_reversed": Pair("rnamix_sortseq", ["rnamix_celseq2"]),
    "dendritic_batch1_to_batch2": Pair("dc_villani_batch1", ["dc_villani_batch2"]),
    "pbmc3k_to_zheng": Pair("pbmc_3k", ["pbmc_zheng_sorted"], coarse=True),
    "10x_5p_to_kang": Pair("pbmc_symphony_5p", ["pbmc_kang_ctrl", "pbmc_kang_stim"], coarse=True),
}

# These pairings had no part in that choice.
HELD_OUT = {
    "kang_stim_to_pbmc3k": Pair("pbmc_kang_stim", ["pbmc_3k"]),
    "10x_5p_to_3p": Pair("pbmc_symphony_5p", ["pbmc_symphony_3pv1", "pbmc_symphony_3pv2"]),
    "kang_stim_to_ctrl": Pair("pbmc_kang_stim", ["pbmc_kang_ctrl"]),
    "zheng_to_kang": Pair("pbmc_zheng_sorted", ["pbmc_kang_ctrl"], coarse=True),
    "pbmc3k_to_three_chemistries": Pair("pbmc_3k", CHEMISTRIES, coarse=True),
    "10x_v1_to_later_chemistries": Pair("pbmc_symphony_3pv1", ["pbmc_symphony_3pv2", "pbmc_symphony_5p"]),
    "four_protocols_to_baron": Pair("pancreas_panc8small", ["pancreas_baron"]),
    "segerstolpe_to_four_protocols": Pair("pancreas_segerstolpe", ["pancreas_panc8small"]),
    "dendritic_batch2_to_batch1": Pair("dc_villani_batch2", ["dc_villani_batch1"]),
    "10x_v2_to_pbmc3k": Pair("pbmc_symphony_3pv2", ["pbmc_3k"], coarse=True),
    "10x_v2_to_zheng": Pair("pbmc_symphony_3pv2", ["pbmc_zheng_sorted"], coarse=True),
    "kang_to_three_chemistries": Pair("pbmc_kang_ctrl", CHEMISTRIES, coarse=True),
    "zheng_to_three_chemistries": Pair("pbmc_zheng_sorted", CHEMISTRIES, coarse=True),
    "four_protocols_to_segerstolpe": Pair("pancreas_panc8small", ["pancreas_segerstolpe"]),
}
