import runpy
from pathlib import Path

import cellmentor_sc as cms


def test_the_gallery_has_every_plot():
    sections = runpy.run_path(str(Path(__file__).parents[1] / "docs" / "gallery.py"))["EXAMPLES"]
    examples = {name: code for section in sections.values() for name, code in section.items()}
    assert set(examples) == set(cms.pl.__all__) - {"explore"}
    assert all(code.splitlines()[-1].startswith(f"cms.pl.{name}(") for name, code in examples.items())
