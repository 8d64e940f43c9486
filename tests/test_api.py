"""Every public function follows scanpy's conventions."""

import dataclasses
import inspect
import re
from inspect import Parameter

import pytest

import cellmentor_sc as cms

MODULES = {"": cms, "pp.": cms.pp, "tl.": cms.tl, "pl.": cms.pl, "get.": cms.get, "datasets.": cms.datasets}
PUBLIC = {prefix + name: getattr(module, name) for prefix, module in MODULES.items() for name in module.__all__}
FUNCTIONS = {name: value for name, value in PUBLIC.items() if inspect.isfunction(value)}
CLASSES = {name: value for name, value in PUBLIC.items() if inspect.isclass(value)}

SHARED_DEFAULTS = {
    **dict.fromkeys(["layer", "use_raw", "mask_var", "gene_symbols", "values", "batch_key", "key", "n_jobs"]),
    **dict.fromkeys(["ax", "show"]),
    "copy": False,
    "rng": 0,
}
OTHER_SPELLINGS = {"inplace", "save", "seed", "random_state", "verbose"}

# What users rely on: the leading arguments of each call, and some of its keywords.
PROMISED = {
    "pp.marker_genes": ("adata label_key", "include"),
    "pp.estimate_rank": ("adata", "mask_var"),
    "pp.orthologs": ("adata to", "table gene_symbols"),
    "tl.cellmentor": ("adata label_key", "n_factors flavor batch_key mask_var max_cells"),
    "tl.project": ("query model", "batch_key"),
    "tl.project_embedding": ("query reference", "basis"),
    "tl.label_clusters": ("adata groupby", ""),
    "tl.audit_labels": ("adata label_key", ""),
    "tl.programs": ("adata label_key", "batch_key reference n_starts"),
    "tl.deconvolve": ("adata model", ""),
    "pp.map_genes": ("adata", ""),
    "tl.extend_model": ("model adata label_key", ""),
    "tl.harmonize_labels": ("adata label_key study_key links", ""),
    "get.label_links": ("adata label_key study_key", ""),
    "write_report": ("query model path", ""),
    "tl.label_from_markers": ("adata markers", ""),
    "write_model": ("adata path", "key"),
    "read_model": ("path", ""),
    "tl.vis_split": ("adata", "mask_var n_top_genes batch_key use_rep time_key event_key event_value patient_key"),
    "tl.node_pca": ("adata node", "features"),
    "tl.split_node": ("adata node line", "components features names"),
    "tl.suggest_split": ("adata node", ""),
    "tl.grow_tree": ("adata", "n_leaves"),
    "tl.prune_node": ("adata node", ""),
    "tl.rename_node": ("adata node name", ""),
    "tl.undo": ("adata", ""),
    "tl.redo": ("adata", ""),
    "tl.apply_tree": ("new tree", "scaling calibrate_on"),
    "tl.tree_stability": ("adata", ""),
    "tl.compare_groups": ("adata key_a key_b", ""),
    "tl.tree_rules": ("adata", ""),
    "tl.survival": ("adata groupby", "time_key event_key covariates strata entry_key max_time"),
    "tl.describe_groups": ("adata groupby keys", "patient_key"),
    "tl.aggregate_samples": ("adata sample_key", ""),
    "pl.explore": ("adata", ""),
    "read_cbioportal": ("path", "genes"),
    "datasets.model": ("name", ""),
    "datasets.simulate_cells": ("scenario", "rng"),
}

every_function = pytest.mark.parametrize("name", FUNCTIONS)


def parameters(name):
    return inspect.signature(FUNCTIONS[name]).parameters


def section(name, title):
    found = re.search(rf"^{title}\n-+\n(.*?)(?=^\w[\w ]*\n-+\n|\Z)", inspect.getdoc(FUNCTIONS[name]), re.M | re.S)
    return found[1] if found else ""


@pytest.mark.parametrize("name", PROMISED)
def test_the_promised_calls_work(name):
    leading, keywords = (words.split() for words in PROMISED[name])
    assert [key for key, value in parameters(name).items() if value.kind is not Parameter.KEYWORD_ONLY] == leading
    assert set(keywords) <= set(parameters(name))


@pytest.mark.parametrize("module", MODULES.values())
def test_all_lists_what_a_module_offers(module):
    offered = {name for name, value in vars(module).items() if callable(value) and not name.startswith("_")}
    assert offered <= set(module.__all__)


@every_function
def test_shared_options_are_keywords_with_one_default(name):
    assert not OTHER_SPELLINGS & set(parameters(name))
    for key, parameter in parameters(name).items():
        assert parameter.kind not in {Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD}
        assert parameter.annotation is not Parameter.empty
        if key in {*SHARED_DEFAULTS, "key_added"}:
            assert parameter.kind is Parameter.KEYWORD_ONLY
        if key in SHARED_DEFAULTS:
            assert parameter.default == SHARED_DEFAULTS[key]
    assert ("layer" in parameters(name)) == ("use_raw" in parameters(name)) <= ("gene_symbols" in parameters(name))


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if name.startswith(("pp.", "tl."))])
def test_a_tool_writes_in_place_or_returns_a_result(name):
    returned = inspect.signature(FUNCTIONS[name]).return_annotation
    if "copy" in parameters(name):
        assert returned == "AnnData | None"
        assert re.search(r"`(obs|var|obsm|varm|uns)\[", section(name, "Returns"))
    else:
        assert "key_added" not in parameters(name)
        assert returned in {"pd.DataFrame", "AnnData", "StoredModel", "str"} or f"tl.{returned}" in CLASSES


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if name.startswith("pl.") and name != "pl.explore"])
def test_a_plot_takes_ax_and_show(name):
    assert {"ax", "show"} <= set(parameters(name))


@every_function
def test_the_docstring_describes_each_parameter(name):
    described = re.findall(r"^\w[\w, ]*$", section(name, "Parameters"), re.M)
    assert sorted(key for line in described for key in line.split(", ")) == sorted(parameters(name))
    assert section(name, "Returns") or inspect.signature(FUNCTIONS[name]).return_annotation == "None"


@pytest.mark.parametrize("name", CLASSES)
def test_a_result_is_a_frozen_dataclass(name):
    assert dataclasses.is_dataclass(CLASSES[name])
    assert CLASSES[name].__dataclass_params__.frozen
