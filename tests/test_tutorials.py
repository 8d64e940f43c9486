import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

TUTORIALS = Path(__file__).parents[1] / "tutorials"
NAMES = ["1_annotate_cells.ipynb", "2_split_a_cohort.ipynb", "3_cells_to_patients.ipynb", "4_keep_an_atlas.ipynb"]


def outputs(path):
    return [output for cell in nbformat.read(path, as_version=4).cells for output in cell.get("outputs", [])]


def count_pictures(path):
    return sum("image/png" in output.get("data", {}) for output in outputs(path))


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_it_runs_without_warnings_and_draws_its_pictures(name, tmp_path):
    copy = shutil.copy(TUTORIALS / name, tmp_path)
    subprocess.run([sys.executable, TUTORIALS / "execute.py", copy], check=True)
    assert count_pictures(copy) == count_pictures(TUTORIALS / name) >= 3
    warnings = re.findall(r"\w*Warning: .*", "".join(output.get("text", "") for output in outputs(copy)))
    # scanpy 1.13 deprecates `use_rep=`, for a keyword that 1.11 lacks.
    assert [warning for warning in warnings if "use_rep is deprecated" not in warning] == []


@pytest.mark.parametrize("name", NAMES)
def test_the_stored_copy_suits_a_git_host(name):
    text = (TUTORIALS / name).read_text(encoding="utf-8")
    assert len(text) < 1_000_000
    assert not re.findall(r"vnd\.jupyter\.widget|site-packages|\.py:\d+", text)
