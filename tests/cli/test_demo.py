import os
import re
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import cellmentor_sc
from cellmentor_sc._cli.main import main


def test_the_demo_prints_its_accuracy_and_saves_a_figure(tmp_path):
    environment = os.environ | {"PYTHONPATH": str(Path(cellmentor_sc.__file__).parents[1]), "TQDM_DISABLE": "1"}
    command = [sys.executable, "-X", "importtime", "-m", "cellmentor_sc"]
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (run.returncode, re.sub(r"import time:.*\n", "", run.stderr)) == (0, "")
    assert not {"umap", "pynndescent", "scanpy"} & set(run.stderr.split())
    right, unknown, wrong, best = map(float, re.findall(r"([\d.]+)%", run.stdout))
    assert 90 <= right <= best <= right + unknown + 0.1
    assert wrong < 5
    panels = plt.imread(tmp_path / "cellmentor_pancreas.png")[..., :3].swapaxes(0, 1)
    assert all(third.std() > 0.05 for third in (panels[:600], panels[600:1200], panels[1200:]))


@pytest.mark.parametrize("name", ["figure.txt", "figure", "missing/figure.png"])
def test_a_bad_output_is_refused_before_the_work(name, tmp_path, capsys):
    assert main(["demo", "--output", str(tmp_path / name)]) == 1
    printed = capsys.readouterr()
    assert printed.out == ""
    assert re.search("cannot be written|does not exist", printed.err)
