import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import cellmentor_sc as cms

KEYS = {"time_key": "os_months", "event_key": "os_event", "covariates": ["age", "stage"]}


@pytest.fixture
def cohort():
    cohort = cms.datasets.simulate_cohort(120)
    cohort.obs["stage"] = pd.Categorical.from_codes(np.arange(120) % 3, ["low", r"$\x$", "high"], ordered=True)
    return cohort


def texts(ax):
    ax.figure.canvas.draw()
    return [text.get_text().strip() for text in ax.figure.findobj(Text)]


def test_the_squares_are_the_ratios_of_the_table_in_its_order(cohort):
    result = cms.tl.survival(cohort, "subtype", **KEYS)
    ax = cms.pl.hazard_ratios(cohort, "subtype", show=False, **KEYS)
    squares = {line.get_label(): line.get_xdata()[0] for line in ax.lines if not line.get_label().startswith("_")}
    assert list(squares) == ["cycling", "inflamed", "amplified", "age, per unit", r"$\x$", "high"]
    assert list(squares.values()) == [*result.hazard_ratios["hazard_ratio"], *result.covariates["hazard_ratio"]]
    ratio, lower, upper = result.hazard_ratios.loc["cycling", ["hazard_ratio", "lower", "upper"]]
    assert f"{ratio:.2f} ({lower:.2f}–{upper:.2f})" in texts(ax)
    assert (ax.get_xscale(), ax.get_xlabel()) == ("log", "Hazard ratio\nOverall survival")


def test_what_is_missing_is_written_in_the_plot(cohort):
    cohort.obs.loc[cohort.obs["stage"] == "high", "os_event"] = 0
    cohort.obs.loc["SIM-0001", "stage"] = np.nan
    _, (left, right) = plt.subplots(1, 2)
    shown = texts(cms.pl.hazard_ratios(cohort, "subtype", ax=left, show=False, **KEYS))
    assert (shown.count("reference"), shown.count("no events")) == (2, 1)
    assert "1 patient left out of the Cox model" in " ".join(shown)
    assert (len(right.lines), len(plt.get_fignums())) == (0, 1)


def test_it_is_drawn_where_no_ratio_exists(cohort):
    cohort.obs["os_event"] = 0
    ax = cms.pl.hazard_ratios(cohort, "subtype", time_key="os_months", event_key="os_event", show=False)
    assert texts(ax).count("no events") == 3
