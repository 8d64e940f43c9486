"""`cellmentor fit` and `cellmentor label`, as a pipeline runs them."""

import gzip
import re

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

import cellmentor_sc as cms
from cellmentor_sc._cli import inputs
from cellmentor_sc._cli import label as labelling
from cellmentor_sc._cli.main import main

LABEL = ["label", "query.h5ad", "--model", "model.h5", "--out", "labels.csv", "--report", "report.html"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, islet_query, islet_model, quietly):
    monkeypatch.chdir(tmp_path)
    with quietly():
        islet_query.write_h5ad("query.h5ad")
    cms.write_model(islet_model, "model.h5")
    return tmp_path


@pytest.fixture
def on_disk(monkeypatch):
    """Treat every file as a large one, of three parts."""
    monkeypatch.setattr(inputs, "_LARGE_BYTES", 0)
    monkeypatch.setattr(inputs, "_MOST_ROWS_IN_A_PART", 40)


def files(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def labels(name="labels.csv"):
    return pd.read_csv(name, index_col=0)


def assert_as_in_python(expected):
    found = labels()
    assert list(found.index) == list(expected.obs_names)
    assert list(found["cellmentor_label"]) == list(expected.obs["cellmentor_label"])
    np.testing.assert_allclose(found["cellmentor_confidence"], expected.obs["cellmentor_confidence"], atol=2e-4)


def write_cell_ranger(cells, folder, *, as_h5):
    counts, kinds = sparse.csc_matrix(cells.X.T, dtype=np.int32), ["Gene Expression"] * cells.n_vars
    folder.mkdir(parents=True)
    if as_h5:
        with h5py.File(folder / "filtered_feature_bc_matrix.h5", "w") as file:
            for name in ("data", "indices", "indptr", "shape"):
                file[f"matrix/{name}"] = getattr(counts, name)
            texts = {"barcodes": cells.obs_names, "features/feature_type": kinds, "features/genome": kinds}
            for name, text in (texts | dict.fromkeys(["features/name", "features/id"], cells.var_names)).items():
                file[f"matrix/{name}"] = np.array(text, dtype="S")
        return
    write_mtx(cells, folder / "filtered_feature_bc_matrix")


def write_mtx(cells, folder, prefix="", genes="features", ending=".gz", n_columns=3):
    folder.mkdir(parents=True, exist_ok=True)
    with (gzip.open if ending else open)(folder / f"{prefix}matrix.mtx{ending}", "wb") as file:
        io.mmwrite(file, sparse.csc_matrix(cells.X.T, dtype=np.int32))
    ids = [f"id{number}" for number in range(cells.n_vars)] if n_columns > 1 else cells.var_names
    features = [ids, cells.var_names, ["Gene Expression"] * cells.n_vars][:n_columns]
    for name, columns in {genes: features, "barcodes": [cells.obs_names]}.items():
        pd.DataFrame(columns).T.to_csv(folder / f"{prefix}{name}.tsv{ending}", sep="\t", header=False, index=False)


@pytest.mark.parametrize(
    ("place", "given", "form"),
    [
        ("solo", "solo", {"ending": ""}),
        ("geo", "geo", {"prefix": "GSM1_", "genes": "genes", "n_columns": 2}),
        ("geo", "geo/GSM1_matrix.mtx.gz", {"prefix": "GSM1_", "n_columns": 1}),
        ("run/outs/filtered_gene_bc_matrices/hg19", "run", {"genes": "genes", "ending": "", "n_columns": 2}),
        ("run/outs/per_sample_outs/one/count/sample_filtered_feature_bc_matrix", "run", {}),
    ],
)
def test_a_matrix_as_it_is_passed_around(place, given, form, folder, islet_projected):
    write_mtx(islet_projected, folder / place, **form)
    write_mtx(islet_projected[:5], folder / "run/outs/raw_feature_bc_matrix")
    assert main([LABEL[0], given, *LABEL[2:6]]) == 0
    assert_as_in_python(islet_projected)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda geo: (geo / "b_matrix.mtx").touch(), "several matrices: 'a_matrix.mtx', 'b_matrix.mtx'"),
        (lambda geo: (geo / "a_features.tsv").unlink(), "needs 'a_features.tsv.gz' or 'a_features.tsv'"),
        (lambda geo: (geo / "a_barcodes.tsv").write_text("x\n" * 6), "has 6 lines, and the matrix has 5 barcodes"),
        (lambda geo: (geo / "a_matrix.mtx").unlink(), "has no matrix.mtx"),
    ],
)
def test_a_folder_that_is_not_one_whole_matrix(spoil, words, folder, islet_query, capsys):
    write_mtx(islet_query[:5], folder / "geo", prefix="a_", ending="")
    spoil(folder / "geo")
    assert main([LABEL[0], "geo", *LABEL[2:]]) == 1
    assert words in capsys.readouterr().err


def test_a_folder_of_several_runs_is_refused(folder, islet_query, capsys):
    write_cell_ranger(islet_query[:5], folder / "runs/a/outs", as_h5=True)
    write_cell_ranger(islet_query[:5], folder / "runs/a/SC_RNA_COUNTER_CS", as_h5=True)
    assert main([LABEL[0], "runs", *LABEL[2:6]]) == 0
    write_cell_ranger(islet_query[:5], folder / "runs/more/b/outs", as_h5=False)
    assert main([LABEL[0], "runs", *LABEL[2:6]]) == 1
    assert "several matrices: 'a/outs/filtered_feature_bc_matrix.h5', 'more/b/" in capsys.readouterr().err


def test_an_h5ad_is_known_under_any_name(folder, islet_projected):
    (folder / "query.h5ad").rename(folder / "dataset_12.dat")
    assert main([LABEL[0], "dataset_12.dat", *LABEL[2:6]]) == 0
    assert_as_in_python(islet_projected)


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("form", ["query.h5ad", "query.zarr", "h5", "mtx"])
def test_every_form_of_file_gets_the_labels_of_python(form, is_large, folder, islet_projected, quietly, request):
    if is_large:
        request.getfixturevalue("on_disk")
    if form == "query.zarr":
        with quietly():
            anndata.read_h5ad("query.h5ad").write_zarr(form)
    elif form in {"h5", "mtx"}:
        write_cell_ranger(islet_projected, folder / form / "outs", as_h5=form == "h5")
    assert main([LABEL[0], form, *LABEL[2:]]) == 0
    assert_as_in_python(islet_projected)
    assert f"Cell types of {form}" in (folder / "report.html").read_text()


@pytest.mark.parametrize("is_large", [False, True])
def test_a_fit_is_that_of_python(is_large, islet_reference, islet_model, quietly, request):
    if is_large:
        request.getfixturevalue("on_disk")
    with quietly():
        islet_reference.write_h5ad("reference.h5ad")
    assert main(["fit", "--labels", "cell_type", "reference.h5ad", "--out", "fitted.h5"]) == 0
    assert cms.read_model("fitted.h5").content["id"] == islet_model.uns["cellmentor"]["id"]


@pytest.mark.parametrize("form", ["csr", "csc", "dense", "raw", "layer", "zarr"])
def test_parts_get_the_labels_of_the_whole(form, on_disk, monkeypatch, islet_query, islet_model, folder, quietly):
    monkeypatch.setattr(labelling, "MOST_ROWS_AS_ONE", 50)
    expected, counts = cms.tl.project(islet_query, islet_model, batch_key="batch", copy=True), islet_query.X
    islet_query.raw, islet_query.layers["counts"] = islet_query if form == "raw" else None, counts.copy()
    scaled = counts.toarray() - counts.toarray().mean(axis=0)
    islet_query.X = {"csc": counts.tocsc(), "dense": counts.toarray(), "raw": scaled, "layer": scaled}.get(form, counts)
    name = "query.zarr" if form == "zarr" else "query.h5ad"
    with quietly():
        (islet_query.write_zarr if form == "zarr" else islet_query.write_h5ad)(name)
    assert main([LABEL[0], name, *LABEL[2:], "--batch", "batch", *["--layer", "counts"] * (form == "layer")]) == 0
    assert_as_in_python(expected)
    assert " of 100 cells" in (folder / "report.html").read_text()


def test_a_sample_teaches_the_same_in_any_order(on_disk, monkeypatch, islet_query, seed, quietly, capsys):
    monkeypatch.setattr(labelling, "MOST_ROWS_AS_ONE", 50)
    monkeypatch.setattr(labelling, "_ROWS_IN_THE_SAMPLE", (60, 60))
    with quietly():
        islet_query[np.random.default_rng(seed).permutation(100)].write_h5ad("shuffled.h5ad")
    assert main(LABEL) == main(["label", "shuffled.h5ad", "--model", "model.h5", "--out", "shuffled.csv.gz"]) == 0
    pd.testing.assert_frame_equal(labels("shuffled.csv.gz").loc[labels().index], labels(), atol=2e-4)
    assert (labels()["cellmentor_label"] == islet_query.obs["cell_type"].astype(str)).mean() > 0.85
    assert re.search(r"a sample of \d\d of the 100 cells", capsys.readouterr().out)


@pytest.mark.slow
def test_workers_label_and_the_client_reads_no_cell(islet_projected, monkeypatch, quietly):
    from distributed import LocalCluster

    with quietly(), LocalCluster(n_workers=1, threads_per_worker=2, dashboard_address=None) as cluster:
        monkeypatch.setattr(inputs.StoredCells, "__init__", None)
        monkeypatch.setattr(labelling, "read_whole", None)
        assert main([*LABEL, "--scheduler", cluster.scheduler_address]) == 0
    assert_as_in_python(islet_projected)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("label absent.h5ad --model model.h5 --out labels.csv", "no file or folder"),
        ("label cut.h5ad --model model.h5 --out labels.csv", "could not be read"),
        ("label model.h5 --model model.h5 --out labels.csv", "could not be read"),
        ("label query.h5ad --model liver --out labels.csv", "`--model 'liver'` is no file"),
        ("label query.h5ad --model query.h5ad --out labels.csv", "model file"),
        ("label query.h5ad --model model.h5 --out query.h5ad", "ends in .csv"),
        ("label query.h5ad --model model.h5 --out link.csv", "ends in .csv"),
        ("label query.h5ad --model model.h5 --out labels.csv --report model.h5", "is the model"),
        ("label query.h5ad --model model.h5 --out labels.csv --report absent/report.html", "does not exist"),
        ("label query.h5ad --model model.h5 --out labels.csv --batch bach", "`--batch 'bach'`.*Did you mean 'batch'"),
        ("label query.h5ad --model model.h5 --out labels.csv --layer counts", "`--layer 'counts'` is not in"),
        ("label nan.h5ad --model model.h5 --out labels.csv --report report.html", "NaN or infinite"),
        ("label empty.h5ad --model model.h5 --out labels.csv --report report.html --strict", "no counts.*--strict"),
        ("fit query.h5ad --labels type --out fitted.h5", "`--labels 'type'` is not a column"),
        ("fit query.h5ad --labels cell_type --out query.h5ad", "is not a model file"),
    ],
)
@pytest.mark.parametrize("is_large", [False, True])
def test_bad_input_gets_one_line_and_changes_nothing(arguments, words, is_large, folder, islet_query, quietly, request):
    if is_large:
        request.getfixturevalue("on_disk")
        request.getfixturevalue("monkeypatch").setattr(labelling, "MOST_ROWS_AS_ONE", 50)
    for name, value in {"empty.h5ad": 0, "nan.h5ad": np.nan}.items():
        islet_query.X.data[islet_query.X.indptr[-2] :] = value
        with quietly():
            islet_query.write_h5ad(name)
    (folder / "cut.h5ad").write_bytes((folder / "query.h5ad").read_bytes()[:5000])
    (folder / "link.csv").symlink_to("query.h5ad")
    (folder / "labels.csv").write_text("earlier")
    before, capsys = files(folder), request.getfixturevalue("capsys")
    assert main(arguments.split()) == 1
    assert re.fullmatch(f"cellmentor: error: .*{words}.*\n", capsys.readouterr().err)
    assert files(folder) == before


def test_a_warning_is_printed_and_heads_the_report(islet_query, folder, quietly, capsys):
    islet_query.X.data[: islet_query.X.indptr[1]] = 0
    with quietly():
        islet_query.write_h5ad("query.h5ad")
    assert main(LABEL) == 0
    assert re.fullmatch("cellmentor: warning: Cells with no counts.*\n", capsys.readouterr().err)
    page = (folder / "report.html").read_text()
    assert page.index("Cells with no counts") < page.index("What was read")


def test_each_kind_of_warning_in_the_parts_is_given_once(on_disk, monkeypatch, islet_query, folder, quietly, capsys):
    monkeypatch.setattr(labelling, "MOST_ROWS_AS_ONE", 10)
    monkeypatch.setattr(labelling, "_ROWS_IN_THE_SAMPLE", (30, 30))
    cells = anndata.AnnData(np.log1p(islet_query.X.toarray()), islet_query.obs, islet_query.var)
    draws = pd.util.hash_array(cells.obs_names.to_numpy(dtype=object)) / 2.0**64
    first, second, third = (start + draws[start : start + 40].argmax() for start in (0, 40, 80))
    cells.X[[first, second, third], cells.var_names.get_loc("INS")] = -1, -1, 35
    with quietly():
        cells.write_h5ad("query.h5ad")
    assert main(LABEL) == 0
    for text in (capsys.readouterr().err, (folder / "report.html").read_text(encoding="utf-8")):
        assert text.count("a few negative values") == text.count("far too high") == 1


def test_text_stays_text_in_a_spreadsheet(islet_reference, islet_query, quietly):
    names = {"alpha": "=1+1", "beta": "@home", "delta": '-a,"b"', "acinar": "β"}
    islet_reference.obs["cell_type"] = islet_reference.obs["cell_type"].cat.rename_categories(names)
    cms.write_model(cms.tl.cellmentor(islet_reference, "cell_type", n_iter=2, copy=True), "model.h5")
    islet_query.obs_names = ["=A1", "-5", "twin", "twin", *islet_query.obs_names[4:]]
    with quietly():
        islet_query.write_h5ad("query.h5ad")
    assert main(LABEL) == 0
    assert list(labels().index[:4]) == ["'=A1", "-5", "twin", "twin"]
    assert set(labels()["cellmentor_best_match"]) == {"'=1+1", "'@home", '\'-a,"b"', "β", "ductal"}
