"""Every form that the same cells come in gives the same result, or an error that says what is wrong."""

import numpy as np
import pytest
import scanpy as sc
from anndata import AnnData, concat, read_h5ad
from scipy import sparse

import cellmentor_sc as cms
from cellmentor_sc._arguments import Matrix
from cellmentor_sc._data.matrix.sample import shuffled_cells

BASES = {"log": None, "log2": 2, "log10": 10}


def logged(adata, target=1e4, values="log"):
    """Return a copy after `normalize_total` (unless the target is "raw") and `log1p` (unless `values` is "linear")."""
    adata = adata.copy()
    if target != "raw":
        sc.pp.normalize_total(adata, target_sum=target)
    if values != "linear":
        sc.pp.log1p(adata, base=BASES[values])
    return adata


def without_counts(adata):
    """Return a copy whose values are no longer multiples of one count, as after the removal of ambient RNA."""
    adata = adata.copy()
    adata.X.data *= np.random.default_rng(0).uniform(0.7, 1, adata.X.nnz).astype("float32")
    return adata


def found_in(adata, **options):
    return shuffled_cells(adata, 0, Matrix(**options), None, None).cells.params()


@pytest.mark.parametrize(
    ("target", "values"),
    [(None, "linear"), (1, "linear"), (1e6, "linear"), ("raw", "log"), (1, "log"), (1e4, "log2"), (1e6, "log10")],
)
def test_counts_normalised_counts_and_logs_agree(reader, counts, expected, target, values, unchanged):
    adata = logged(counts, target, values)
    with unchanged(adata, ["X", "layers"]):
        reader.assert_same(reader(adata), expected)


@pytest.mark.parametrize("values", ["linear", *BASES])
def test_the_scale_is_found_without_any_mark(islet_query, values):
    for target in ["raw", None, 1, 1e4, 1e6]:
        query = logged(islet_query, target, values)
        query.uns.clear()
        for n_cells in (1, 5, 100):
            params = found_in(query[:n_cells])
            assert (params["values"], params["values_assumed"]) == (values, False), (target, n_cells)


def test_every_function_reads_the_hardest_form(function, counts, usual, quietly, caplog, unchanged):
    """Logs in another base, stored by column under ids, in the `raw` of a scaled `X`."""
    adata = logged(counts, 1e6, "log2")
    adata.X = adata.X.tocsc()
    adata.var["symbol"], adata.var_names = adata.var_names, "id" + adata.var_names
    adata.raw = adata.copy()
    with quietly():
        sc.pp.scale(adata)
    with unchanged(adata, ["X", "layers"]):
        function.assert_same(function(adata, gene_symbols="symbol"), usual)
    assert caplog.text.count("from `raw`, since `X` is scaled, as log2 values.") == 1


def test_every_function_passes_its_options_on_and_refuses_before_it_writes(function, counts, usual, refuses):
    counts.layers["logs"], counts.raw = logged(counts).X, counts
    counts.X = counts.X * np.nan
    with refuses(counts, "NaN or infinite"):
        function(counts)
    with refuses(counts, "`values='counts'` is not known"):
        function(counts, layer="logs", values="counts")
    function.assert_same(function(counts.copy(), layer="logs", values="log"), usual)
    function.assert_same(function(counts, use_raw=True), usual)


def test_what_was_found_is_recorded(counts):
    adata = logged(counts, values="log2")
    cms.pp.estimate_rank(adata)
    cms.tl.cellmentor(adata, "cell_type")
    for key in ("cellmentor", "cellmentor_rank"):
        assert {"values": "log2", "matrix": "X"}.items() <= adata.uns[key]["params"].items()


def test_a_name_or_a_mark_does_not_decide(reader, counts, expected):
    counts.layers["counts"] = logged(counts).X
    counts.uns["log1p"] = {"base": 2}
    reader.assert_same(reader(counts.copy(), layer="counts"), expected)
    reader.assert_same(reader(counts), expected)


@pytest.mark.parametrize("target", ["raw", 1, 1e6])
def test_fractional_counts_are_linear(reader, counts, target):
    adata = without_counts(counts)
    reader.assert_same(reader(logged(adata, target, "linear")), reader(adata, values="linear"))


@pytest.mark.parametrize("values", BASES)
def test_logs_of_no_counts_are_assumed_in_the_recorded_base(islet_query, values, caplog):
    params = found_in(logged(without_counts(islet_query), values=values))
    assert (params["values"], params["values_assumed"]) == (values, True)
    assert "(a guess: if it is wrong, pass `values=`)" in caplog.text


def test_values_that_could_be_either_must_be_stated(reader, counts, refuses):
    linear = without_counts(counts)
    linear.X /= linear.X.max()
    adata = logged(linear, "raw")
    with refuses(adata, "could be linear or logs.*`values='linear'`"):
        reader(adata)
    reader.assert_same(reader(adata, values="log"), reader(linear, values="linear"))


def test_a_handful_of_cells_is_not_guessed_at(islet_query, refuses):
    adata = logged(without_counts(islet_query))
    adata.X = adata.X.toarray().astype("float16")
    for cell in range(40):
        query = adata[[cell]].copy()
        with refuses(query, "could be linear or logs"):
            found_in(query)


@pytest.mark.parametrize("rounding", [lambda x: x.astype("float16"), lambda x: x.round(2), lambda x: x.round(3)])
def test_rounded_logs_of_deep_cells_are_not_taken_for_linear(islet_query, rounding):
    """One read in millions is so small a value that its log and that of two reads are 1 to 2, to within rounding."""
    reads = islet_query.X.toarray() * 2000
    reads[:, :3] = [1, 2, 3]
    islet_query.X = reads
    query = logged(islet_query)
    query.X = rounding(query.X)
    assert found_in(query)["values"] == "log"


@pytest.mark.parametrize(
    ("values", "words"), [("log", "no log value does"), ("counts", "not known"), ([], "not known")]
)
def test_a_wrong_statement_is_refused(reader, counts, refuses, values, words):
    with refuses(counts, words):
        reader(counts, values=values)


def test_a_statement_against_the_evidence_is_followed_with_a_warning(islet_query):
    query = logged(islet_query, values="log2")
    query.uns["log1p"] = True
    assert found_in(query, values="log2")["values"] == "log2"
    with pytest.warns(UserWarning, match="looks like 'log2' values"):
        assert found_in(query, values="log")["values"] == "log"


@pytest.mark.parametrize("zero_center", [True, False])
def test_raw_is_read_when_x_is_scaled(reader, counts, expected, zero_center, caplog, quietly):
    adata = logged(counts)
    adata.raw = adata.copy()
    reader(adata.copy())
    assert "raw" not in caplog.text
    with quietly():
        sc.pp.scale(adata, zero_center=zero_center, max_value=10)
    reader.assert_same(reader(adata), expected)
    assert "from `raw`, since `X` is scaled" in caplog.text


@pytest.mark.parametrize("zero_center", [True, False])
def test_scaled_values_alone_are_refused(reader, counts, expected, refuses, zero_center, quietly):
    adata = logged(counts)
    adata.layers["umis"] = counts.X
    with quietly():
        sc.pp.scale(adata, zero_center=zero_center)
    with refuses(adata, "`X` .* `sc.pp.scale`.*`raw` is empty.*'umis'.*`layer=`"):
        reader(adata)
    reader.assert_same(reader(adata, layer="umis"), expected)


def test_unscaled_values_beside_the_marks_of_scaling_can_be_stated(islet_query, refuses):
    query = logged(without_counts(islet_query))
    query.var["mean"] = query.var["std"] = 1.0
    with refuses(query, "If it is not scaled, pass `values="):
        found_in(query)
    assert found_in(query, values="log")["values"] == "log"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"layer": "count"}, "not in `layers`, which holds 'counts'"),
        ({"use_raw": True}, "`raw` is empty"),
        ({"use_raw": True, "layer": "counts"}, "two matrices"),
        ({}, "`X` is empty.*'counts'"),
    ],
)
def test_a_missing_matrix_is_named(reader, counts, refuses, options, words):
    adata = AnnData(obs=counts.obs, var=counts.var, layers={"counts": counts.X})
    with refuses(adata, words):
        reader(adata, **options)


@pytest.mark.parametrize("origin", [AnnData.copy, without_counts])
@pytest.mark.parametrize("n_logs", [1, 75, 149])
def test_counts_beside_logs_are_refused(reader, counts, refuses, n_logs, origin):
    adata = concat([counts[:-n_logs], logged(origin(counts))[-n_logs:]])
    with refuses(adata, f"log values in {n_logs} of 150 rows .such as '{counts.obs_names[-n_logs]}'"):
        reader(adata)


def test_logs_in_two_bases_are_refused(reader, counts, refuses):
    adata = concat([logged(counts)[:100], logged(counts, values="log2")[100:]])
    with refuses(adata, "'log' values in .* and 'log2' values in"):
        reader(adata)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("values", BASES)
def test_evenly_spaced_logs_are_no_counts(islet_query, values, dtype):
    """In base 2, the logs of 1, 3 and 7 counts are 1, 2 and 3."""
    islet_query.X = islet_query.X.toarray()
    islet_query.X[0] = np.resize([1, 3, 7], islet_query.n_vars)
    query = logged(islet_query, "raw", values)
    query.X = query.X.astype(dtype)
    assert found_in(query)["values"] == values


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_nan_and_inf_are_refused(reader, counts, refuses, value):
    counts.X = counts.X.toarray()
    counts.X[[140, 145], counts.var_names.get_loc("INS")] = value
    with refuses(counts, f"NaN or infinite values in 2 of 150 rows .such as '{counts.obs_names[140]}'"):
        reader(counts)


def with_index_types(matrix, indices, indptr):
    matrix.indices, matrix.indptr = matrix.indices.astype(indices), matrix.indptr.astype(indptr)
    return matrix


def unsorted(matrix):
    flipped = matrix[:, ::-1].sorted_indices()
    return sparse.csr_matrix((flipped.data, matrix.shape[1] - 1 - flipped.indices, flipped.indptr), matrix.shape)


def with_entries_split(matrix):
    """Store each value as two entries, the second of them zero."""
    data = np.column_stack([matrix.data, np.zeros_like(matrix.data)]).ravel()
    return sparse.csr_matrix((data, matrix.indices.repeat(2), 2 * matrix.indptr), matrix.shape)


STORAGE = {
    "dense": lambda x: x.toarray(),
    "dense by column": lambda x: np.asfortranarray(x.toarray(), dtype="float64"),
    "dense int32": lambda x: x.toarray().astype("int32"),
    "int64": lambda x: x.astype("int64"),
    "uint16 near its top": lambda x: (x * (65535 // x.max())).astype("uint16"),
    "csc": sparse.csc_matrix,
    "csr_array": sparse.csr_array,
    "csc_array": sparse.csc_array,
    "int64 indices": lambda x: with_index_types(x, "int64", "int64"),
    "mixed indices": lambda x: with_index_types(x, "int32", "int64"),
    "csc with mixed indices": lambda x: with_index_types(x.tocsc(), "int32", "int64"),
    "unsorted": unsorted,
    "stored zeros": with_entries_split,
}


@pytest.mark.parametrize("form", STORAGE)
def test_storage_does_not_matter(reader, counts, expected, form, unchanged):
    counts.X = STORAGE[form](counts.X)
    with unchanged(counts, ["X"]):
        reader.assert_same(reader(counts), expected)


@pytest.mark.parametrize("layout", [sparse.csr_matrix.toarray, sparse.csr_matrix, sparse.csc_matrix])
def test_float16_counts(reader, counts, layout):
    counts.X.data = np.minimum(counts.X.data, 2048)
    expected = reader(counts.copy())
    matrix = layout(counts.X)
    if sparse.issparse(matrix):
        matrix.data = matrix.data.astype("float16")
    else:
        matrix = matrix.astype("float16")
    reader.assert_same(reader(AnnData(matrix, counts.obs, counts.var)), expected)


def test_float16_logs_give_the_same_labels(islet_query, islet_model, islet_projected):
    query = logged(islet_query, values="log2")
    query.X = query.X.toarray().astype("float16")
    query.uns.clear()
    cms.tl.project(query, islet_model)
    assert query.uns["cellmentor_projection"]["values"] == "log2"
    assert query.obs["cellmentor_label"].equals(islet_projected.obs["cellmentor_label"])


def test_a_view_spares_its_parent(function, counts, usual, unchanged):
    parent = concat([counts, counts[:7]], index_unique="-")
    parent.obs_names = [*counts.obs_names, *parent.obs_names[-7:]]
    parent.uns["notes"] = {"by": "me"}
    with unchanged(parent):
        function.assert_same(function(parent[:150]), usual)


@pytest.mark.parametrize("reader", ["matrix", "project"], indirect=True)
@pytest.mark.parametrize("values", ["linear", "log"])
def test_antibodies_do_not_matter(reader, counts, expected, values):
    antibodies = np.random.default_rng(0).normal(0, 300, (counts.n_obs, 4)).astype("float32")
    antibodies[0, 0] = np.nan
    genes = logged(counts, values=values)
    adata = AnnData(sparse.hstack([genes.X, antibodies], format="csr"), counts.obs)
    adata.var_names = [*counts.var_names, "CD3_TotalSeqB", "CD4_TotalSeqB", "CD8_TotalSeqB", "IgG1"]
    if reader.name != "project":
        adata.var["feature_types"] = ["Gene Expression"] * counts.n_vars + ["Antibody Capture"] * 4
    reader.assert_same(reader(adata), expected)


def test_an_antibody_with_the_name_of_a_gene_is_not_added_to_it(reader, counts, expected):
    adata = AnnData(sparse.hstack([counts.X, np.full((counts.n_obs, 1), 5000, "float32")], format="csr"), counts.obs)
    adata.var["feature_types"] = ["Gene Expression"] * counts.n_vars + ["Antibody Capture"]
    adata.var["symbol"] = [*counts.var_names, "INS"]
    reader.assert_same(reader(adata, gene_symbols="symbol"), expected)


def emptied(adata, cells):
    values = adata.X.toarray()
    values[cells] = 0
    adata.X = sparse.csr_matrix(values)
    return adata


@pytest.mark.parametrize("options", [{}, {"batch_key": "batch"}])
def test_empty_query_cells_are_kept_as_unknown(islet_query, islet_model, options):
    query = emptied(islet_query, [3, 50])
    with pytest.warns(UserWarning, match="no counts on the model's genes.*: 2") as caught:
        cms.tl.project(query, islet_model, **options)
    assert len(caught) == 1
    empty = query[[3, 50]]
    assert not empty.obsm["X_cellmentor"].any()
    assert list(empty.obs["cellmentor_label"]) == ["Unknown"] * 2
    assert list(empty.obs["cellmentor_confidence"]) == [0, 0]
    assert all(np.isfinite(values).all() for values in query.obsm.values())
    assert not {3, 50} & set(cms.tl.audit_labels(query, "cell_type", max_probability=1)["position"])


def test_a_query_with_no_count_at_all(islet_query, islet_model):
    with pytest.warns(UserWarning, match="no counts on the model's genes.*: 100"):
        cms.tl.project(emptied(islet_query, slice(None)), islet_model, batch_key="batch")
    assert set(islet_query.obs["cellmentor_label"]) == {"Unknown"}


@pytest.mark.filterwarnings("ignore:Cells with no counts")
def test_empty_cells_do_not_change_the_others(function, counts, usual):
    extra = emptied(counts[:2].copy(), slice(None))
    extra.obs_names = ["empty 1", "empty 2"]
    found = function(concat([extra, counts]))
    if function.name in {"cellmentor", "project"}:
        found = found.drop(extra.obs_names)
    function.assert_same(found, usual)


def test_empty_reference_cells_are_kept_with_zero_factors(counts):
    with pytest.warns(UserWarning, match="no counts on the model's genes.*: 1") as caught:
        cms.tl.cellmentor(emptied(counts, [9]), "cell_type")
    assert len(caught) == 1
    assert not counts.obsm["X_cellmentor"][9].any()


def test_a_reference_of_zeros_is_refused(reader, counts, refuses):
    with refuses(emptied(counts, slice(None)), "`X` holds only zeros"):
        reader(counts)


def test_what_is_no_cells_is_refused(function, counts):
    with pytest.raises(TypeError, match="must be an AnnData, not a DataFrame"):
        function(counts.to_df())
    with pytest.raises(ValueError, match="has no rows"):
        function(counts[:0].copy())
    with pytest.raises(ValueError, match="has no genes"):
        function(counts[:, :0].copy())


@pytest.mark.parametrize(
    ("name", "values"),
    [("pancreas_panc8small", "linear"), ("melanoma_sadefeldman_a", "log"), ("dc_villani_batch1", "log")],
)
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_real_values_that_are_no_counts(real_data, name, values, dtype):
    adata = read_h5ad(real_data / "cells" / f"{name}.h5ad")[:100, :300].copy()
    adata.X = np.minimum(sparse.csr_matrix(adata.X).toarray(), 60_000).astype(dtype)
    assert found_in(adata)["values"] == values
