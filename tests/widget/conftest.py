import os
import runpy
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def open_notebook():
    """`lab.open_notebook`. Without a browser its tests skip, or fail if CELLMENTOR_REQUIRE_BROWSER=1."""
    give_up = pytest.fail if os.environ.get("CELLMENTOR_REQUIRE_BROWSER") == "1" else pytest.skip
    try:
        lab = runpy.run_path(str(Path(__file__).with_name("lab.py")))
    except ImportError as error:
        give_up(f"needs {error.name}, from the `test` extra")
    if lab["find_browser"]() is None:
        give_up("needs a browser: put chromium on PATH, or firefox with CELLMENTOR_BROWSER=firefox")
    return lab["open_notebook"]
