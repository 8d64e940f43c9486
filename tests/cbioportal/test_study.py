import shutil
import tracemalloc
import zipfile

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import cellmentor_sc as cms

PATIENTS = "data_clinical_patient.txt"
SAMPLES = "data_clinical_sample.txt"
EXPRESSION = "data_mrna_seq_v2_rsem.txt"
STUDY = {
    PATIENTS: (
        "#Patient ID\tMonths\tStatus\tDays\tCode\n#STRING\tNUMBER\tSTRING\tNUMBER\tSTRING\n"
        "PATIENT_ID\tOS_MONTHS\tOS_STATUS\tDAYS\tCODE\n"
        "P1\t10.5\t1:DECEASED\t1321\t007\nP2\t[Not Available]\t0:LIVING\t40\t010\nP3\t0\t\t7\t011\n"
    ),
    SAMPLES: "PATIENT_ID\tSAMPLE_ID\tSAMPLE_TYPE\nP1\tS1\tPrimary\nP2\tS2\tMetastasis\nP3\tS3\tPrimary\n",
    EXPRESSION: "Hugo_Symbol\tEntrez_Gene_Id\tS3\tS1\tS2\nERBB2\t2064\t1.5\t-2.125\tNA\nESR1\t2099\t4\t5.25\t6\n",
}


@pytest.fixture
def study(tmp_path):
    def write(changes=None, folder="study", encoding="utf-8"):
        (tmp_path / folder).mkdir(parents=True)
        for name, text in (STUDY | (changes or {})).items():
            if text is not None:
                (tmp_path / folder / name).write_bytes(text.encode(encoding))
        return tmp_path / folder

    return write


def assert_is_the_study(cohort):
    assert (list(cohort.obs_names), list(cohort.var_names)) == (["P3", "P1", "P2"], ["ERBB2", "ESR1"])
    np.testing.assert_array_equal(cohort.X, [[1.5, 4], [-2.125, 5.25], [np.nan, 6]])
    np.testing.assert_array_equal(cohort.obs[["OS_MONTHS", "DAYS"]], [[0, 7], [10.5, 1321], [np.nan, 40]])
    assert list(cohort.obs["OS_STATUS"].cat.codes) == [-1, 1, 0]
    assert list(cohort.obs["CODE"]) == ["011", "007", "010"]
    assert [name.upper() for name in cohort.obs["SAMPLE_ID"]] == ["S3", "S1", "S2"]
    assert list(cohort.obs["SAMPLE_TYPE"]) == ["Primary", "Primary", "Metastasis"]


def meta(kind, datatype, file, stable_id="mrna"):
    return f"genetic_alteration_type: {kind}\ndatatype: {datatype}\nstable_id: {stable_id}\ndata_filename: {file}\n"


def read_with_warning(path, message, **options):
    with pytest.warns(UserWarning, match=message):
        return cms.read_cbioportal(path, **options)


def test_a_study_is_joined_and_can_be_saved(study, tmp_path):
    cms.read_cbioportal(str(study())).write_h5ad(tmp_path / "cohort.h5ad")
    assert_is_the_study(ad.read_h5ad(tmp_path / "cohort.h5ad"))


def on_header(change):
    def save(text):
        lines = text.split("\n")
        header = sum(line.startswith("#") for line in lines)
        return "\n".join([*lines[:header], change(lines[header]), *lines[header + 1 :]])

    return save


SAVED_AGAIN = {
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no last newline": lambda text: text[:-1],
    "commas": lambda text: text.replace("\t", ","),
    "semicolons": lambda text: text.replace("\t", ";"),
    "decimal commas": lambda text: text.replace("\t", ";").replace(".", ","),
    "thousands commas": lambda text: text.replace("1321", "1,321"),
    "thousands points": lambda text: text.replace(".", ",").replace("1321", "1.321"),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "minus signs": lambda text: text.replace("-", "−"),
    "quotes": lambda text: '"' + text.replace("\t", '","').replace("\n", '"\n"')[:-1],
    "spaces": lambda text: text.replace("\t", " \t "),
    "blank rows": lambda text: text.replace("\n", "\n\n\t\t\n"),
    "empty columns": lambda text: text.replace("\n", "\t\t\n"),
    "title": lambda text: "My study, as exported\n\n" + text,
    "lower-case header": on_header(str.lower),
    "spaced header": on_header(lambda line: line.replace("_", " ").title()),
}


@pytest.mark.parametrize("save", SAVED_AGAIN.values(), ids=SAVED_AGAIN)
def test_files_saved_again_give_the_same(study, save):
    assert_is_the_study(cms.read_cbioportal(study({name: save(text) for name, text in STUDY.items()})))


@pytest.mark.parametrize("archive", ["gztar", "tar", "zip"])
def test_an_archive_is_read_without_its_side_folders_and_without_unpacking(study, tmp_path, archive):
    study({"._" + PATIENTS: "junk", "meta_mrna_seq_v2_rsem.txt": "junk"}, folder="packed/study")
    study({EXPRESSION: "junk"}, folder="packed/study/normals")
    path = shutil.make_archive(tmp_path / "study", archive, tmp_path / "packed")
    before = set(tmp_path.rglob("*"))
    assert_is_the_study(cms.read_cbioportal(path))
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("archive", ["gztar", "zip"])
def test_a_truncated_archive_is_named(study, tmp_path, archive):
    folder = study({"data_other.txt": np.random.default_rng(0).bytes(50_000).hex()})
    path = tmp_path / shutil.make_archive(tmp_path / "cut", archive, folder)
    path.write_bytes(path.read_bytes()[:30_000])
    with pytest.raises(ValueError, match="cut short"):
        cms.read_cbioportal(path)


def test_blank_repeated_and_empty_genes_are_counted(study):
    lines = "\t\t1\t1\t1\nNA\t0\t1\t1\t1\nERBB2\t2064\t2.5\tNA\t3\nEMPTY\t4\tNA\t\tInf\n"
    cohort = read_with_warning(
        study({EXPRESSION: STUDY[EXPRESSION] + lines}), r"(?s)no value: 1 \('EMPTY'\).*averaged: 1.*no gene: 2"
    )
    assert cohort.to_df().to_dict("list") == {"ERBB2": [2, -2.125, 3], "ESR1": [4, 5.25, 6]}


@pytest.mark.parametrize("name", ["Total", "Grand Total", "mean:"])
def test_a_spreadsheets_totals_are_neither_genes_nor_patients(study, name):
    table = f"Hugo_Symbol\tS1\tS2\t{name}\nERBB2\t1\t2\t3\nMAX\t4\t5\t9\n{name}\t5\t7\t12\n"
    cohort = read_with_warning(study({EXPRESSION: table, PATIENTS: None, SAMPLES: None}), "totals or means: 2")
    assert cohort.to_df().to_dict() == {"ERBB2": {"S1": 1, "S2": 2}, "MAX": {"S1": 4, "S2": 5}}


def test_genes_come_in_the_order_and_spelling_asked_for(study):
    folder = study()
    cohort = read_with_warning(folder, r"not in the file: 1 \('MKI67'\)", genes=pd.Index(["Esr1", "MKI67", "ERBB2"]))
    assert cohort.to_df().loc["P3"].to_dict() == {"Esr1": 4, "ERBB2": 1.5}
    assert list(cohort.var_names) == ["Esr1", "ERBB2"]
    assert cms.read_cbioportal(folder, genes="ESR1").shape == (3, 1)
    with pytest.raises(ValueError, match=r"any of `genes` \('ENSG01'\)"):
        cms.read_cbioportal(folder, genes=["ENSG01"])


def test_a_patient_keeps_the_primary_tumour_and_what_does_not_join_is_counted(study):
    samples = "PATIENT_ID\tSAMPLE_ID\tSAMPLE_TYPE\nP1\tA\tMetastasis\nP1\tB\tPrimary\nP2\tC\tNormal\nP2\tD\t\n"
    expression = "Hugo_Symbol\tA\tB\tC\tD\tE\nESR1\t1\t2\t3\t4\t5\n"
    cohort = read_with_warning(study({SAMPLES: samples, EXPRESSION: expression}), "keep one a patient.*: 2")
    assert cohort.obs["SAMPLE_ID"].to_dict() == {"P1": "B", "P2": "D"}
    assert list(cohort.X[:, 0]) == [2, 4]
    record = cohort.uns["cbioportal"]
    lists = ("further_samples", "samples_without_patient", "patients_without_expression")
    assert [list(record[name]) for name in lists] == [["A", "C"], ["E"], ["P3"]]


@pytest.mark.parametrize("column", ["SAMPLE_TYPE", "TUMOR_TYPE", "TUMOR_TISSUE_SITE"])
@pytest.mark.parametrize(
    ("other", "kept"),
    [
        ("metastasis", "primary"),
        ("Liver metastasis", "Breast"),
        ("Recurrence", ""),
        ("Metastasis of unknown primary", "Primary, non-metastatic"),
        ("Adjacent normal", "Progressed"),
    ],
)
def test_each_column_of_the_format_can_mark_the_primary_tumour(study, column, other, kept):
    samples = f"PATIENT_ID\tSAMPLE_ID\t{column}\nP1\tS1\t{other}\nP1\tS2\t{kept}\nP3\tS3\t\n"
    cohort = read_with_warning(study({SAMPLES: samples, PATIENTS: None}), "keep one a patient")
    assert cohort.obs["SAMPLE_ID"].to_dict() == {"P3": "S3", "P1": "S2"}


@pytest.mark.parametrize("save", ["bom", "semicolons", "quotes", "spaces", "empty columns", "title"])
def test_a_column_is_of_the_datatype_that_it_is_declared_as(study, save):
    patients = (
        "#Patient\tSite\tAge\tGSTM1\n#STRING\tSTRING\tNUMBER\tSTRING\n#1\t1\t1\t1\nPATIENT_ID\tICD\tAGE\tGSTM1\n"
        "P3\t174.1\t07\tnull\nP1\t174.10\t61\tpresent\nP2\t174\t09\tnull\n"
    )
    obs = cms.read_cbioportal(study({PATIENTS: SAVED_AGAIN[save](patients)})).obs
    assert (list(obs["ICD"]), list(obs["AGE"])) == (["174.1", "174.10", "174"], [7, 61, 9])
    assert list(obs["GSTM1"]) == ["null", "present", "null"]


def test_each_clinical_column_has_its_own_decimal_mark_and_one_may_lack_a_datatype(study):
    patients = "#STRING\tNUMBER\tNUMBER\tSTRING\tnew\nPATIENT_ID\tA\tB\tC\tD\nP1\t1,5\t2.5\t1\tx\n"
    obs = read_with_warning(study({PATIENTS: patients}), "no clinical row").obs
    assert list(obs.loc["P1", ["A", "B", "C"]]) == [1.5, 2.5, "1"]


def test_a_count_that_is_declared_as_text_is_pointed_out(study):
    patients = "#STRING\tSTRING\nPATIENT_ID\tNODES\n" + "".join(f"P{count}\t{count}\n" for count in range(1, 31))
    obs = read_with_warning(study({PATIENTS: patients}), "'NODES' is declared as STRING.*to_numeric").obs
    assert list(obs["NODES"]) == ["3", "1", "2"]


def test_datatypes_that_do_not_line_up_with_the_columns_are_not_used(study):
    patients = "#STRING\tSTRING\tNUMBER\nPATIENT_ID\tAGE\nP1\t61\nP2\t9\nP3\t7\n"
    assert list(cms.read_cbioportal(study({PATIENTS: patients})).obs["AGE"]) == [7, 61, 9]


@pytest.mark.parametrize(
    ("lines", "names"),
    [
        (["1-Mar\t64757", "1-Mar\t55016"], ["MTARC1", "MARCHF1"]),
        (["Sep-02\t4735", "01.03.2024\t55016", "45353\t51257"], ["SEPTIN2", "MARCHF1", "MARCHF2"]),
        (["1-Mar\t55016", "MARCHF1\t"], ["55016", "MARCHF1"]),
        (["1-Mar\t", "1-Mar\t", "2-Sep\t"], ["1-Mar (1)", "1-Mar (2)", "2-Sep"]),
        (["GRB7\t999999999", "GRB7\t2886", "TP53\t7157", "MKI67\t4288"], ["999999999", "GRB7", "TP53", "MKI67"]),
    ],
)
def test_different_genes_under_one_symbol_stay_apart(study, lines, names):
    table = STUDY[EXPRESSION] + "".join(f"{line}\t{at}\t1\t1\n" for at, line in enumerate(lines))
    cohort = read_with_warning(study({EXPRESSION: table}), "named apart")
    assert cohort.to_df().loc["P3"][2:].to_dict() == {name: at for at, name in enumerate(names)}
    assert list(cohort.var["Hugo_Symbol"][2:]) == [line.split("\t")[0] for line in lines]


def test_a_symbol_of_two_genes_gives_both_when_asked_for(study):
    folder = study({EXPRESSION: STUDY[EXPRESSION] + "1-Mar\t64757\t1\t1\t1\n1-Mar\t55016\t2\t2\t2\n"})
    cohort = read_with_warning(folder, "named apart", genes=["1-Mar", "ESR1"])
    assert cohort.to_df().loc["P3"].to_dict() == {"MTARC1": 1, "MARCHF1": 2, "ESR1": 4}
    assert cms.read_cbioportal(folder, genes=[55016]).to_df().loc["P3"].to_dict() == {"55016": 2}


@pytest.mark.parametrize(
    "against_normals",
    [
        "stable_id: mrna_median_all_sample_ref_normal_Zscores",
        "stable_id: ZscoresRefNormalSamples",
        "profile_name: z-scores relative to normal samples",
        "profile_description: Each tumour against all adjacent normal samples",
    ],
)
def test_z_scores_against_all_samples_come_before_those_against_normals(study, against_normals):
    files = {
        "a.txt": "not preferred",
        "meta_a.txt": meta("MRNA_EXPRESSION", "Z-SCORE", "a.txt") + against_normals,
        "b.txt": STUDY[EXPRESSION],
        "meta_b.txt": meta("MRNA_EXPRESSION", "Z-SCORE", "b.txt", "all_sample_Zscores") + "profile_name: normalised",
    }
    assert_is_the_study(cms.read_cbioportal(study(files)))


def test_tcga_barcodes_join_without_a_sample_table(study):
    expression = "Hugo_Symbol\tTCGA-A1-A0SD-11\tTCGA-A1-A0SD-06\tTCGA-A1-A0SD-01A\nESR1\t1\t2\t3\n"
    files = {PATIENTS: "PATIENT_ID\tAGE\nTCGA-A1-A0SD\t59\n", SAMPLES: None, EXPRESSION: expression}
    cohort = read_with_warning(study(files), "keep one a patient")
    assert cohort.obs.to_dict("records") == [{"PATIENT_ID": "TCGA-A1-A0SD", "AGE": 59, "SAMPLE_ID": "TCGA-A1-A0SD-01A"}]


def test_a_study_may_lack_a_clinical_table_or_both(study):
    assert list(cms.read_cbioportal(study({PATIENTS: None})).obs_names) == ["P3", "P1", "P2"]
    cohort = read_with_warning(study({PATIENTS: None, SAMPLES: None}, "bare"), "no clinical table")
    assert list(cohort.obs_names) == ["S3", "S1", "S2"]


def test_the_profile_is_chosen_by_preference_or_by_name(study):
    names = [f"data_mrna_seq_v2_rsem_zscores_ref_{kind}_samples.txt" for kind in ("diploid", "all", "normal")]
    folder = study(dict.fromkeys([*names, "data_mirna_expression.txt"], STUDY[EXPRESSION]))
    assert cms.read_cbioportal(folder, expression=EXPRESSION).uns["cbioportal"]["expression"] == EXPRESSION
    for name in (names[0], names[1], EXPRESSION, names[2]):
        assert cms.read_cbioportal(folder).uns["cbioportal"]["expression"] == name
        (folder / name).unlink()


@pytest.mark.parametrize("archive", [None, "gztar", "zip"])
def test_meta_files_decide_which_table_is_which(study, tmp_path, archive):
    folder = study(
        {
            **dict.fromkeys(STUDY, "an older copy"),
            "people.dat": STUDY[PATIENTS],
            "meta_people.txt": "\ufeff" + meta("CLINICAL", "PATIENT_ATTRIBUTES", "people.dat").replace("\n", "\r\n"),
            "biopsies_meta.txt": meta("CLINICAL", "SAMPLE_ATTRIBUTES", "./tables/biopsies.txt"),
            "b.txt": STUDY[EXPRESSION],
            "meta_b.txt": meta("MRNA_EXPRESSION", "Z-SCORE", "b.txt"),
            **dict.fromkeys(["a.txt", "c.txt", "d.txt"], "not preferred"),
            "meta_a.txt": meta("MRNA_EXPRESSION", "CONTINUOUS", "a.txt"),
            "meta_c.txt": meta("MRNA_EXPRESSION", "Z-SCORE", "c.txt", "mirna_median_Zscores"),
            "meta_d.txt": meta("CLINICAL", "TIMELINE", "d.txt"),
            "meta_e.txt": meta("MRNA_EXPRESSION", "Z-SCORE", "not downloaded.txt"),
        }
    )
    (folder / "tables").mkdir()
    (folder / "tables" / "biopsies.txt").write_text(STUDY[SAMPLES])
    assert_is_the_study(
        cms.read_cbioportal(shutil.make_archive(tmp_path / "s", archive, folder) if archive else folder)
    )


def test_a_table_that_is_not_in_the_study_is_named_and_not_read(study, tmp_path):
    (tmp_path / "people.txt").write_text(STUDY[PATIENTS])
    for number, name in enumerate(["absent.txt", "../people.txt", tmp_path / "people.txt"]):
        changes = {PATIENTS: None, "meta_people.txt": meta("CLINICAL", "PATIENT_ATTRIBUTES", name)}
        cohort = read_with_warning(study(changes, str(number)), "not in the study: 1")
        assert (list(cohort.uns["cbioportal"]["absent_tables"]), "DAYS" in cohort.obs) == ([str(name)], False)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (['"triple" negative', '5" wide', 'a "b" c'],) * 2,
        (['"opens', "plain", 'closes"'],) * 2,
        (['"a, ""b"""', '"two\n\nlines"', '"a\ttab"'], ['a, "b"', "two\n\nlines", "a\ttab"]),
    ],
)
@pytest.mark.parametrize("after", ["", "\tx"], ids=["last column", "inner column"])
def test_quotes_are_text_unless_a_spreadsheet_put_them_around_a_field(study, written, read, after):
    rows = [f"{patient}\t{note}{after}\n" for patient, note in zip(["P3", "P1", "P2"], written, strict=True)]
    cohort = cms.read_cbioportal(study({PATIENTS: "".join([f"PATIENT_ID\tNOTE{after}\n", *rows])}))
    assert list(cohort.obs["NOTE"]) == read


def test_entrez_ids_are_kept_and_can_be_asked_for(study, tmp_path):
    folder = study({EXPRESSION: STUDY[EXPRESSION] + "\t4288.0\t7\t8\t9\nGRB7\tNA\t1\t1\t1\n"})
    cms.read_cbioportal(folder).write_h5ad(tmp_path / "cohort.h5ad")
    var = ad.read_h5ad(tmp_path / "cohort.h5ad").var
    assert list(var.index) == ["ERBB2", "ESR1", "4288", "GRB7"]
    assert var["Entrez_Gene_Id"].dropna().to_dict() == {"ERBB2": "2064", "ESR1": "2099", "4288": "4288"}
    cohort = cms.read_cbioportal(folder, genes=[4288, "ESR1", "2099"])
    assert cohort.to_df().loc["P3"].to_dict() == {"4288": 7, "ESR1": 4, "2099": 4}
    assert cohort.var.loc["2099", "Hugo_Symbol"] == "ESR1"


@pytest.mark.parametrize("table", ["Entrez_Gene_Id\tS1\n2064\t1\n", "Hugo_Symbol\tEntrez_Gene_Id\tS1\n\t2064\t1\n"])
def test_a_file_with_entrez_ids_alone(study, table):
    folder = study({EXPRESSION: table, PATIENTS: None})
    assert cms.read_cbioportal(folder).var.to_dict() == {"Entrez_Gene_Id": {"2064": "2064"}}
    with pytest.raises(ValueError, match="only Entrez ids"):
        cms.read_cbioportal(folder, genes=["ERBB2"])


def test_normal_tissue_does_not_stand_in_for_a_tumour(study):
    tissues = {"A": "Solid Tissue Normal", "B": "Abnormal growth", "TCGA-AA-0001-11": "", "TCGA-AA-0002-40": ""}
    samples = "PATIENT_ID\tSAMPLE_ID\tSAMPLE_TYPE\n" + "".join(
        f"p{id_}\t{id_}\t{kind}\n" for id_, kind in tissues.items()
    )
    files = {PATIENTS: None, SAMPLES: samples, EXPRESSION: "\t".join(["Hugo_Symbol", *tissues]) + "\nESR1\t1\t2\t3\t4"}
    cohort = read_with_warning(study(files), r"only normal tissue: 2 \('pA', 'pTCGA-AA-0001-11'\)")
    assert list(cohort.X[:, 0]) == [2, 4]
    normals = study(files | {EXPRESSION: "Hugo_Symbol\tA\nESR1\t1"}, "normals")
    assert read_with_warning(normals, "the file has no tumour: 1").n_obs == 1


@pytest.mark.parametrize(
    ("patient", "sample", "column"),
    [
        ("TCGA-A1-A0SD", None, "TCGA.A1.A0SD.01"),
        ("TCGA-A1-A0SD", "TCGA-A1-A0SD-01", "TCGA.A1.A0SD.01"),
        ("TCGA.A1.A0SD", None, "TCGA-A1-A0SD-01"),
        ("MB-0001", None, "MB.0001"),
        ("P1", "17 b-2", "X17.b.2"),
    ],
)
def test_ids_as_r_rewrites_them_join(study, patient, sample, column):
    files = {
        PATIENTS: f"PATIENT_ID\tAGE\n{patient}\t59\n",
        SAMPLES: sample and f"PATIENT_ID\tSAMPLE_ID\tSITE\n{patient}\t{sample}\tliver\n",
        EXPRESSION: f'"Hugo_Symbol"\t"{column}"\n"ESR1"\t1\n',
    }
    obs = cms.read_cbioportal(study(files)).obs
    assert obs["AGE"].to_dict() == {patient: 59}
    assert sample is None or list(obs.loc[patient, ["SAMPLE_ID", "SITE"]]) == [sample, "liver"]


def test_an_id_that_could_be_either_of_two_is_not_guessed(study):
    files = {
        PATIENTS: "PATIENT_ID\tAGE\nA-1\t1\nA 1\t2\nB\t3\n",
        SAMPLES: None,
        EXPRESSION: "Hugo_Symbol\tA.1\tB\nG\t1\t2",
    }
    assert list(read_with_warning(study(files), r"no clinical row: 1 \('A.1'\)").obs_names) == ["B"]


@pytest.mark.parametrize(
    ("written", "read", "message"),
    [
        (["1.5", "#DIV/0!", "3"], [1.5, np.nan, 3], "read as missing values: '#DIV/0!'"),
        (["174.1", "174.10", "3"], [174.1, 174.1, 3], "'174.1', '174.10', read as equal numbers"),
        (["61", ">89", "61"], ["61", ">89", "61"], "numbers but for '>89'"),
        (["61", "sixty", "47"], ["61", "sixty", "47"], "numbers but for 'sixty'"),
        (["née X", "née X", "ne\u0301e\xa0x."], ["née X"] * 3, "made one"),
        (["FEMALE", "Female", "Female"], ["Female"] * 3, "letter case.*'Female', 'FEMALE'"),
    ],
)
def test_odd_values_of_a_column_are_named(study, written, read, message):
    patients = "PATIENT_ID\tX\nP3\t{}\nP1\t{}\nP2\t{}\n".format(*written)
    np.testing.assert_equal(list(read_with_warning(study({PATIENTS: patients}), f"'X' .*{message}").obs["X"]), read)


def test_an_endless_row_is_refused_without_being_read(tmp_path):
    with zipfile.ZipFile(tmp_path / "study.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(EXPRESSION, b"Hugo_Symbol\tS1\nESR1" + b"\t1" * 30_000_000)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"Line 2 .* limit of 5,000,000 characters"):
            cms.read_cbioportal(tmp_path / "study.zip")
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(study, encoding):
    folder = study({PATIENTS: "Étude\n" + STUDY[PATIENTS]}, encoding=encoding)
    with pytest.raises(ValueError, match=f"encoding=.*'{encoding}'"):
        cms.read_cbioportal(folder)
    assert_is_the_study(cms.read_cbioportal(folder, encoding=encoding))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({EXPRESSION: None}, "no expression file"),
        (dict.fromkeys(STUDY), "not a cBioPortal study"),
        ({"data_mrna_agilent_microarray.txt": ""}, "several expression profiles.*agilent"),
        ({"data_clinical_patient (1).txt": ""}, "same clinical table"),
        ({EXPRESSION: STUDY[EXPRESSION][:-6]}, "Line 3 .* 4 fields where the header has 5"),
        ({EXPRESSION: STUDY[EXPRESSION].replace("5.25", "high")}, "Line 3 .*'high' in the column 'S1'"),
        ({EXPRESSION: STUDY[EXPRESSION].replace("5.25", "5,250")}, "Line 3 .*'5,250'"),
        ({EXPRESSION: "Hugo_Symbol\tS1\tS2\nA\t1.500\t980\nB\t0,5\t7\n"}, "Line 3 .*decimal commas.*line 2"),
        ({EXPRESSION: STUDY[EXPRESSION].replace("S2", "S1")}, "more than one column 'S1'"),
        ({EXPRESSION: "version https://git-lfs.github.com/spec/v1\n"}, "git lfs pull"),
        ({EXPRESSION: "Hugo_Symbol\tS1\n"}, "no value for any gene"),
        ({PATIENTS: "NAME\tAGE\nP1\t5\n"}, "no header line with a column PATIENT_ID"),
        ({PATIENTS: "PATIENT_ID\tAGE\n"}, "no rows"),
        ({PATIENTS: "PATIENT_ID\tAGE\nP1\t5\nP1\t6\n"}, "differ for the same PATIENT_ID: 'P1'"),
        ({PATIENTS: 'PATIENT_ID,NOTE\nP1,"big\nP2,small\n'}, "Line 2 .*quote"),
        ({PATIENTS: 'PATIENT_ID\tNOTE\nP1\t"big\nP2\n'}, "Line 2 .*the row after it is cut short"),
        ({PATIENTS: 'PATIENT_ID\tNOTE\nP1\t"big" one\tfar\n'}, "Line 2 .*3 fields"),
        ({EXPRESSION: None, "meta_rna.txt": meta("MRNA_EXPRESSION", "CONTINUOUS", "tpm.txt")}, "no expr.*'tpm.txt'"),
        ({SAMPLES: None}, r"None of the 3 samples \('S3'.*'P1'"),
    ],
)
def test_a_broken_study_gets_its_cause(study, changes, message):
    with pytest.raises(ValueError, match=message):
        cms.read_cbioportal(study(changes))


def test_a_wrong_path_gets_its_cause(study, tmp_path):
    folder, _ = study(), study(folder="second")
    with pytest.raises(ValueError, match="several studies"):
        cms.read_cbioportal(tmp_path)
    with pytest.raises(ValueError, match="not a whole study"):
        cms.read_cbioportal(folder / PATIENTS)
    with pytest.raises(FileNotFoundError, match="no folder or archive"):
        cms.read_cbioportal(tmp_path / "absent")
    with pytest.raises(FileNotFoundError, match=EXPRESSION):
        cms.read_cbioportal(folder, expression="rsem")


def real_file(real_data, name):
    return (real_data / "files" / f"cbioportal_{name}.txt").read_text(encoding="utf-8")


def test_tcga_as_downloaded(study, real_data):
    files = {
        PATIENTS: real_file(real_data, "tcga_brca_data_clinical_patient"),
        EXPRESSION: real_file(real_data, "data_expression_median"),
    }
    cohort = read_with_warning(study(files | {SAMPLES: None}), "(?s)no clinical row: 9 .*no expression: 567 ")
    assert cohort.shape == (517, 6)
    assert cohort.to_df().loc["TCGA-A1-A0SE", "CREB3L1"] == np.float32(0.89075)
    assert cohort.obs.loc["TCGA-A1-A0SE", "OS_MONTHS"] == pytest.approx(43.429661)


@pytest.mark.parametrize(
    ("name", "endpoint", "n_events"),
    [("tcga_brca", "OS", 151), ("tcga_brca", "DSS", 83), ("metabric", "OS", 1144)],
)
@pytest.mark.filterwarnings("ignore:.*rows left out", "ignore:.*\\n.*NODES_EXAMINED_POSITIVE. is declared as STRING")
def test_real_clinical_tables_reach_survival(study, real_data, name, endpoint, n_events):
    patients = real_file(real_data, f"{name}_data_clinical_patient")
    ids = [line.split("\t")[0] for line in patients.splitlines()[5:]]
    expression = "\t".join(["Hugo_Symbol", *ids]) + "\nESR1" + "\t1" * len(ids)
    cohort = cms.read_cbioportal(study({PATIENTS: patients, SAMPLES: None, EXPRESSION: expression}))
    result = cms.tl.survival(cohort, "SEX", time_key=f"{endpoint}_MONTHS", event_key=f"{endpoint}_STATUS")
    assert (cohort.n_obs, result.groups["events"].sum()) == (len(ids), n_events)
