"""`write_report`."""

import re

import anndata
import pytest

import cellmentor_sc as cms


def report(query, model, folder):
    cms.write_report(query, model, folder / "report.html")
    return (folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("form", ["whole", "labels_only", "backed", "lazy"])
def test_it_has_the_counts_and_the_evidence(form, islet_query, islet_model, tmp_path, unchanged, quietly):
    cms.tl.project(islet_query, islet_model, labels_only=form == "labels_only")
    query = islet_query
    if form in {"backed", "lazy"}:
        with quietly():
            islet_query.write_h5ad(path := tmp_path / "query.h5ad")
        query = anndata.read_h5ad(path, backed="r") if form == "backed" else anndata.experimental.read_lazy(path)
    with unchanged(islet_query):
        page = report(query, islet_model, tmp_path)
    counts = dict(re.findall(r'<tr><th>(\w+)</th><td class="number">(\d+)</td>.*\n<td class="bars"', page))
    expected = islet_query.obs["cellmentor_label"].value_counts().drop("Unknown")
    assert counts == expected.astype(str).to_dict()
    assert re.search(r"<th>alpha</th>\n<td><i>[^<]*GCG", page)
    assert islet_model.uns["cellmentor"]["id"] in page
    assert not re.search(r"<script|src=|href=|url\(|@import", page)


def test_users_text_stays_text(islet_reference, islet_query, tmp_path):
    names = {"alpha": "<script>alert(1)</script>", "beta": "{{ 7 * 7 }}"}
    islet_reference.obs["cell_type"] = islet_reference.obs["cell_type"].cat.rename_categories(names)
    cms.tl.cellmentor(islet_reference, "cell_type", n_iter=2)
    page = report(cms.tl.project(islet_query, islet_reference, copy=True), islet_reference, tmp_path)
    assert "<script" not in page
    assert "<th>&lt;script&gt;alert(1)&lt;/script&gt;</th>" in page
    assert "<th>{{ 7 * 7 }}</th>" in page


def test_cells_that_are_all_unknown(islet_query, islet_model, tmp_path):
    with pytest.warns(UserWarning, match="Unknown"):
        cms.tl.project(islet_query, islet_model, novelty_threshold=-1)
    page = report(islet_query, islet_model, tmp_path)
    assert "0 of 100 cells (0.0%) have a label" in page
    assert "<h2>Warnings</h2>" in page


def test_what_is_refused(islet_query, islet_projected, islet_model, tmp_path):
    for query, model, name, words in [
        (islet_query, islet_model, "report.html", "no labels"),
        (islet_projected, "pancreas", "report.html", "not labelled by this model"),
        (islet_projected, islet_model, "query.h5ad", "ends in .html"),
    ]:
        with pytest.raises((KeyError, ValueError), match=words):
            cms.write_report(query, model, tmp_path / name)
    assert not list(tmp_path.iterdir())
