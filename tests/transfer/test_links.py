"""Matching the types of several studies, and the nested columns that follow."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import cellmentor_sc as cms
from cellmentor_sc._data.classes import Classes
from cellmentor_sc._transfer.matching import Overlap, likely_synonyms
from cellmentor_sc._transfer.nesting import nest

COLUMNS = ["study", "label", "relation", "other_study", "other_label"]
VOCABULARIES = {
    "one": {"alpha": "A", "beta": "B", "delta": "D", "acinar": "exocrine", "ductal": "exocrine"},
    "two": {"alpha": "0", "beta": "1", "acinar": "2", "ductal": "3", "endothelial": "4"},
    "three": {"alpha": "1", "beta": "0", "delta": "5", "ductal": "duct"},
}
LINKS = {
    ("one", "A", "same", "two", "0"),
    ("one", "B", "same", "two", "1"),
    ("one", "exocrine", "contains", "two", "2"),
    ("one", "exocrine", "contains", "two", "3"),
    ("one", "A", "same", "three", "1"),
    ("one", "B", "same", "three", "0"),
    ("one", "D", "same", "three", "5"),
    ("one", "exocrine", "contains", "three", "duct"),
    ("two", "0", "same", "three", "1"),
    ("two", "1", "same", "three", "0"),
    ("two", "3", "same", "three", "duct"),
}


def study(cells, vocabulary):
    cells = cells[cells.obs["cell_type"].isin(vocabulary)]
    cells = cells[cells.obs.groupby("cell_type", observed=True).cumcount() < 60].copy()
    cells.obs["label"] = cells.obs["cell_type"].astype(str).map(vocabulary)
    return cells


def joined(studies, **options):
    return ad.concat(studies, label="study", index_unique="-", **options)


def rows(links):
    return set(links[COLUMNS].itertuples(index=False, name=None))


@pytest.fixture(scope="module")
def sources():
    reference, query = cms.datasets.pancreas()
    # A fifth of the other donors' ductal cells have acinar enzymes, so that their type does contain acinar cells.
    is_mixed = (query.obs["cell_type"] == "ductal") & (query[:, ["PRSS1", "CPA1"]].X.sum(axis=1).A1 > 5)
    return query[query.obs["batch"] == "human3"], reference, query[(query.obs["batch"] != "human3") & ~is_mixed]


@pytest.fixture(scope="module")
def studies(sources):
    return {name: study(cells, own) for cells, (name, own) in zip(sources, VOCABULARIES.items(), strict=True)}


@pytest.fixture
def atlas(studies):
    return joined(studies)


def bare(**labels):
    """One cell for each label of each study, which is enough to follow a table of links."""
    obs = pd.DataFrame([(name, label) for name, own in labels.items() for label in own], columns=["study", "label"])
    return ad.AnnData(obs=obs.set_axis(obs.index.astype(str)))


def table(*links):
    return pd.DataFrame([link.split() for link in links], columns=COLUMNS)


def test_three_vocabularies_are_matched_by_their_cells(atlas, unchanged, seed):
    with unchanged(atlas):
        links = cms.get.label_links(atlas, "label", "study", rng=seed)
    assert list(links.columns) == [*COLUMNS, "score"]
    assert rows(links) == LINKS
    assert links["score"].between(0.3, 1).all()


def test_each_study_may_have_its_own_scale_and_genes(studies):
    logs = studies["two"][:, ::2].copy()
    logs.X = sparse.csr_matrix(logs.X.multiply(1e4 / logs.X.sum(axis=1))).log1p()
    assert rows(cms.get.label_links(joined(studies | {"two": logs}, join="outer"), "label", "study")) == LINKS


def test_studies_that_share_no_type_get_no_links(sources):
    islets = study(sources[1], {"alpha": "a", "beta": "b", "delta": "c"})
    others = study(sources[2], {"ductal": "a", "activated_stellate": "b", "endothelial": "c"})
    both = joined({"islets": islets, "others": others})
    assert cms.get.label_links(both, "label", "study").empty
    cms.tl.harmonize_labels(both, "label", "study")
    assert both.obs["harmonized_1"].nunique() == 6


def test_a_type_contains_those_of_a_study_of_its_lineage_alone(sources):
    broad = {"alpha": "islet", "beta": "islet", "delta": "islet", "ductal": "duct", "acinar": "acinus"}
    both = joined({"x": study(sources[2], broad), "y": study(sources[1], {"alpha": "a", "beta": "b", "delta": "d"})})
    assert rows(cms.get.label_links(both, "label", "study")) == {("x", "islet", "contains", "y", own) for own in "abd"}


def test_a_rare_part_of_a_wide_type_is_found(sources):
    cells = sources[2][sources[2].obs["batch"] == "human4"].copy()
    islet = ["alpha", "beta", "delta", "gamma"]
    cells.obs["label"] = np.where(cells.obs["cell_type"].isin(islet), "islet", "other")
    assert cells.obs["cell_type"].value_counts()["gamma"] < 0.07 * (cells.obs["label"] == "islet").sum()
    both = joined({"x": cells, "y": study(sources[1], {name: name for name in [*islet, "ductal"]})})
    assert set(cms.get.label_links(both, "label", "study").query("label == 'islet'")["other_label"]) == set(islet)


def test_studies_without_common_genes_are_named(studies):
    apart = joined({"one": studies["one"][:, :3000], "two": studies["two"][:, 3000:]}, join="outer")
    with pytest.warns(UserWarning, match="one and two.*orthologs"):
        assert cms.get.label_links(apart, "label", "study").empty


def test_a_stray_link_gives_way_to_the_other_studies():
    """Four studies have the types 0 and 1, and in one comparison the first seems to contain both."""
    same = {(2 * a + t, 2 * b + t) for a in range(4) for b in range(a + 1, 4) for t in (0, 1)} - {(1, 3)}
    found = dict.fromkeys(same, Overlap((0, 0), (0.8, 0.8), 0.5)) | {(0, 3): Overlap((0, 0), (0.2, 1.0), 1.0)}
    assert nest(np.arange(8) // 2, found).paths() == [[0], [1]] * 4


def test_the_columns_are_nested_and_a_model_takes_them(atlas, tmp_path):
    cms.tl.harmonize_labels(atlas, "label", "study")
    atlas.write_h5ad(tmp_path / "atlas.h5ad")
    atlas = ad.read_h5ad(tmp_path / "atlas.h5ad")
    columns = list(atlas.uns["harmonized"]["columns"])
    assert columns == ["harmonized_1", "harmonized_2"]
    is_exocrine = atlas.obs["cell_type"].isin(["acinar", "ductal"])
    assert ((atlas.obs["harmonized_1"] == "exocrine") == is_exocrine).all()
    assert (atlas.obs["harmonized_2"].isna() == (atlas.obs["label"] == "exocrine")).all()
    cms.tl.cellmentor(atlas, columns, batch_key="study")
    called = cms.tl.project(atlas, atlas, copy=True).obs["cellmentor_best_match"]
    finest = {"alpha": "A", "beta": "B", "delta": "D", "acinar": "2", "ductal": "3", "endothelial": "4"}
    assert (called.astype(str) == atlas.obs["cell_type"].map(finest).astype(str)).mean() > 0.95


def test_an_edit_is_followed_and_replaces_the_earlier_columns():
    cells = bare(x=["T", "B"], y=["CD4", "CD8", "B"], z=["naive", "memory", None])
    links = table("x T contains y CD4", "y CD8 within x T", "y CD4 contains z naive", "y CD4 contains z memory")
    cells.obs["harmonized_notes"] = "mine"
    cms.tl.harmonize_labels(cells, "label", "study", links)
    assert cells.obs.filter(regex=r"_\d").astype(object).fillna("").to_numpy().tolist() == [
        ["T", "", ""],
        ["B (x)"] * 3,
        ["T", "CD4", ""],
        ["T", "CD8", "CD8"],
        ["B (y)"] * 3,
        ["T", "CD4", "naive"],
        ["T", "CD4", "memory"],
        ["", "", ""],
    ]
    cms.tl.harmonize_labels(cells, "label", "study", table("x B same y B"))
    assert list(cells.obs.columns) == ["study", "label", "harmonized_notes", "harmonized_1"]
    assert (cells.obs["harmonized_1"] == "B").sum() == 2


def test_a_type_with_a_single_part_is_pointed_out():
    with pytest.warns(UserWarning, match="only one other.*'myeloid'"):
        cms.tl.harmonize_labels(bare(x=["myeloid"], y=["DC"]), "label", "study", table("x myeloid contains y DC"))


def test_two_wide_types_that_share_a_part_become_one_group():
    cells = bare(x=["TNK"], y=["TB"], z=["T", "NK", "B"])
    links = table("x TNK contains z T", "x TNK contains z NK", "y TB contains z T", "y TB contains z B")
    cms.tl.harmonize_labels(cells, "label", "study", links)
    assert set(cells.obs["harmonized_1"]) == {"TNK / TB"}
    assert cells.obs["harmonized_2"].dropna().tolist() == ["T", "NK", "B"]


@pytest.mark.parametrize(
    ("links", "words"),
    [
        ([("x", "a")], "must be a DataFrame"),
        (table("x a same y c").drop(columns="relation"), "lacks the columns 'relation'"),
        (table("x a equals y c"), "Row 0.*'equals'"),
        (table("x a same y c", "x b same y"), "Row 1.*no 'other_label'"),
        (table("x a same y typo"), "'typo' of 'y'.*Its labels: 'c', 'd'"),
        (table("x a same w c"), "The studies: 'x', 'y', 'z'"),
        (table("x a same x b"), "stays within 'x'"),
        (table("x a same y c", "x a same y d"), "row 1.*'[cd]' of 'y' and '[cd]' of 'y' overlap"),
        (table("x a same y c", "y c same z e", "z e same x b"), "row 2.*'[ab]' of 'x' and '[ab]' of 'x' overlap"),
        (table("x a contains y c", "y c contains z e", "z e contains x a"), "Row 0.*are the same"),
    ],
)
def test_a_faulty_edit_is_refused(links, words, refuses):
    cells = bare(x="ab", y="cd", z="e")
    with refuses(cells, words):
        cms.tl.harmonize_labels(cells, "label", "study", links)


def test_bad_columns_are_refused(refuses):
    cells = bare(x="ab", y=[None])
    with refuses(cells, "two studies with labels"):
        cms.get.label_links(cells, "label", "study")
    cells = bare(x="ab", y="cd")
    cells.obs["harmonized_1"] = "mine"
    with refuses(cells, "no record of writing it"):
        cms.tl.harmonize_labels(cells, "label", "study", table())
    cells.obs.loc["0", "study"] = None
    with refuses(cells, "no study for 1 cell"):
        cms.get.label_links(cells, "label", "study")


def test_the_plot_spans_a_wide_type_over_its_parts():
    cells, links = bare(x=["T", "$B$"], y=["CD4", "CD8"]), table("x T contains y CD4", "x T contains y CD8")
    for ax, names in (
        (cms.pl.label_links(cells, "label", "study", links, show=False), {"$B$": 1}),
        (cms.pl.label_links(links, show=False), {}),
    ):
        heights = {text.get_text(): box.get_height() for text, box in zip(ax.texts, ax.patches, strict=True)}
        assert heights == {"T": 2, "CD4": 1, "CD8": 1} | names


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ({"alpha": 0, "beta": 4, "ductal": 2}, [(1, 4)]),
        ({"alpha": 0, "delta": 4, "ductal": 2}, []),
        ({"alpha": 0, "beta": 1, "ductal": 2, "activated_stellate": 4}, []),
    ],
)
def test_only_two_names_for_one_type_are_synonyms(sources, second, expected):
    first = study(sources[1], {"alpha": 0, "beta": 1, "ductal": 2, "acinar": 3})
    both = joined({"x": first, "y": study(sources[2], second)})
    classes, batches = (Classes.of(both.obs[key].to_numpy()) for key in ("label", "study"))
    assert likely_synonyms(both.X, classes, batches) == expected
