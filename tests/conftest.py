import os
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pytest
from hypothesis import settings

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data, with cells/, cohorts/ and files/ inside."""
    if not os.environ.get("CELLMENTOR_DATA"):
        pytest.skip("needs real data: set CELLMENTOR_DATA to its folder")
    return Path(os.environ["CELLMENTOR_DATA"]).resolve()


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")
