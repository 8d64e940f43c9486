"""Draw every plot, and write the page that shows each below its code: `python docs/gallery.py FOLDER`."""

import inspect
import sys
from pathlib import Path

import matplotlib.pyplot as plt

import cellmentor_sc as cms

DATA = """\
import anndata
import scanpy as sc
import cellmentor_sc as cms

reference, query = cms.datasets.pancreas()
cms.pp.estimate_rank(reference)
cms.tl.cellmentor(reference, "cell_type")
cms.tl.project(query, reference)

cohort = cms.datasets.simulate_cohort()
cms.tl.vis_split(cohort, time_key="os_months", event_key="os_event")
cms.tl.grow_tree(cohort, n_leaves=4)"""

# The last line of each is the call of the plot.
EXAMPLES = {
    "Labels": {
        "evidence": "cms.pl.evidence(query, reference)",
        "confusion": 'cms.pl.confusion(query, "cell_type")',
        "confidence": "cms.pl.confidence(query)",
    },
    "Atlases and bulk samples": {
        "label_links": """\
broad = query.copy()
broad.obs["cell_type"] = query.obs["cell_type"].astype(str).replace(["alpha", "beta", "delta", "gamma"], "islet")
studies = anndata.concat({"fine": reference, "broad": broad}, label="study")
cms.pl.label_links(studies, "cell_type", "study")""",
        "shares": """\
bulk = sc.get.aggregate(query, "batch", "sum")
cms.tl.deconvolve(bulk, reference, layer="sum")
cms.pl.shares(bulk)""",
    },
    "Factors and programs": {
        "factors_by_type": "cms.pl.factors_by_type(reference, n_per_type=1)",
        "factor_genes": "cms.pl.factor_genes(reference, [1, 2, 3, 4])",
        "programs": 'cms.tl.programs(query, "cell_type", batch_key="batch")\ncms.pl.programs(query, "batch")',
        "rank_spectrum": "cms.pl.rank_spectrum(reference)",
        "loss_terms": "cms.pl.loss_terms(reference)",
    },
    "Trees": {
        "split_pca": 'cms.pl.split_pca(cohort, "root")',
        "split_hierarchy": "cms.pl.split_hierarchy(cohort)",
        "split_heatmap": "cms.pl.split_heatmap(cohort)",
    },
    "Groups and survival": {
        "compare_groups": 'cms.pl.compare_groups(cohort, "subtype", "vis_split")',
        "describe_groups": 'cms.pl.describe_groups(cohort, "vis_split", n_keys=6)',
        "survival": 'cms.pl.survival(cohort, "vis_split")',
        "hazard_ratios": 'cms.pl.hazard_ratios(cohort, "vis_split", covariates=["age"])',
    },
}


def write_gallery(folder: Path) -> None:
    """Write `gallery.md` and its pictures."""
    plt.switch_backend("agg")
    variables: dict[str, object] = {}
    exec(DATA, variables)
    page = [
        "# Gallery",
        "Every plot, on real pancreas cells and a simulated cohort. [The widget](../widget.md) has a page of its own.",
        _block(DATA),
    ]
    for heading, examples in EXAMPLES.items():
        page.append(f"## {heading}")
        for name, code in examples.items():
            exec(code, variables)
            plt.savefig(folder / f"{name}.png", dpi=110, bbox_inches="tight")
            plt.close("all")
            purpose = inspect.getdoc(getattr(cms.pl, name)).splitlines()[0]
            page += [
                f"### {{func}}`pl.{name} <cellmentor_sc.pl.{name}>`",
                purpose,
                _block(code),
                f"![{name}]({name}.png)",
            ]
    (folder / "gallery.md").write_text("\n\n".join(page) + "\n", encoding="utf-8")


def _block(code: str) -> str:
    return f"```python\n{code}\n```"


if __name__ == "__main__":
    write_gallery(Path(sys.argv[1]))
