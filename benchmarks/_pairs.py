"""The pairs of real studies."""

from dataclasses import dataclass

import anndata as ad
from _scores import Task
from _studies import read_study


@dataclass(frozen=True)
class Pair:
    """The file of the reference, and the files that together are the query."""

    reference: str
    queries: list[str]
    coarse: bool = False

    def __call__(self) -> Task:
        query = ad.concat([self._read(name) for name in self.queries])
        return Task.hiding_labels(self._read(self.reference), query)

    def _read(self, name: str) -> ad.AnnData:
        cells = read_study(name)
        # A study whose types are all broad has no coarse column.
        if self.coarse and "cell_type_coarse" in cells.obs:
            cells.obs["cell_type"] = cells.obs["cell_type_coarse"]
        cells.obs = cells.obs[["cell_type", "batch"]].copy()
        return cells


# The defaults were chosen with these pairs in view.
TUNING = {
    "baron_to_segerstolpe": Pair("pancreas_baron", ["pancreas_segerstolpe"]),
    "baron_to_four_protocols": Pair("pancreas_baron", ["pancreas_panc8small"]),
    "kang_ctrl_to_stim": Pair("pbmc_kang_ctrl", ["pbmc_kang_stim"]),
    "pbmc3k_to_kang": Pair("pbmc_3k", ["pbmc_kang_ctrl", "pbmc_kang_stim"]),
    "zheng_to_pbmc3k": Pair("pbmc_zheng_sorted", ["pbmc_3k"], coarse=True),
    "across_10x_chemistries": Pair("pbmc_symphony_3pv2", ["pbmc_symphony_3pv1", "pbmc_symphony_5p"]),
    "melanoma_across_patients": Pair("melanoma_sadefeldman_a", ["melanoma_sadefeldman_b"]),
    "rna_mixtures": Pair("rnamix_celseq2", ["rnamix_sortseq"]),
}

# These were watched too, to keep a gain on the pairs above from being a loss elsewhere.
WATCHED = {
    "kang_stim_to_pbmc3k": Pair("pbmc_kang_stim", ["pbmc_3k"]),
    "segerstolpe_to_baron": Pair("pancreas_segerstolpe", ["pancreas_baron"]),
    "melanoma_reversed": Pair("melanoma_sadefeldman_b", ["melanoma_sadefeldman_a"]),
    "rna_mixtures_reversed": Pair("rnamix_sortseq", ["rnamix_celseq2"]),
    "pbmc3k_to_zheng": Pair("pbmc_3k", ["pbmc_zheng_sorted"], coarse=True),
    "10x_5p_to_3p": Pair("pbmc_symphony_5p", ["pbmc_symphony_3pv1", "pbmc_symphony_3pv2"]),
    "dendritic_batch1_to_batch2": Pair("dc_villani_batch1", ["dc_villani_batch2"]),
    "kang_stim_to_ctrl": Pair("pbmc_kang_stim", ["pbmc_kang_ctrl"]),
    "zheng_to_kang": Pair("pbmc_zheng_sorted", ["pbmc_kang_ctrl"], coarse=True),
    "kang_to_zheng": Pair("pbmc_kang_ctrl", ["pbmc_zheng_sorted"], coarse=True),
    "pbmc3k_to_three_chemistries": Pair(
        "pbmc_3k", ["pbmc_symphony_3pv1", "pbmc_symphony_3pv2", "pbmc_symphony_5p"], coarse=True
    ),
    "10x_v1_to_later_chemistries": Pair("pbmc_symphony_3pv1", ["pbmc_symphony_3pv2", "pbmc_symphony_5p"]),
    "four_protocols_to_baron": Pair("pancreas_panc8small", ["pancreas_baron"]),
    "segerstolpe_to_four_protocols": Pair("pancreas_segerstolpe", ["pancreas_panc8small"]),
    "dendritic_batch2_to_batch1": Pair("dc_villani_batch2", ["dc_villani_batch1"]),
}

# Other pairings of the same studies, which had no part in any choice.
HELD_OUT = {
    "10x_v2_to_pbmc3k": Pair("pbmc_symphony_3pv2", ["pbmc_3k"], coarse=True),
    "10x_5p_to_kang": Pair("pbmc_symphony_5p", ["pbmc_kang_ctrl", "pbmc_kang_stim"], coarse=True),
    "10x_v2_to_zheng": Pair("pbmc_symphony_3pv2", ["pbmc_zheng_sorted"], coarse=True),
    "kang_to_three_chemistries": Pair(
        "pbmc_kang_ctrl", ["pbmc_symphony_3pv1", "pbmc_symphony_3pv2", "pbmc_symphony_5p"], coarse=True
    ),
    "kang_ctrl_to_pbmc3k": Pair("pbmc_kang_ctrl", ["pbmc_3k"]),
    "zheng_to_three_chemistries": Pair(
        "pbmc_zheng_sorted", ["pbmc_symphony_3pv1", "pbmc_symphony_3pv2", "pbmc_symphony_5p"], coarse=True
    ),
    "four_protocols_to_segerstolpe": Pair("pancreas_panc8small", ["pancreas_segerstolpe"]),
}
