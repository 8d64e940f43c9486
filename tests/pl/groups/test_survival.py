import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.text import Text

import cellmentor_sc as cms

KEYS = {"time_key": "os_months", "event_key": "os_event", "show": False}


@pytest.fixture
def cohort():
    return cms.datasets.simulate_cohort(80)


def texts(ax):
    ax.figure.canvas.draw()
    return "\n".join(text.get_text() for text in ax.figure.findobj(Text))


def test_each_group_has_its_stored_colour_and_the_cohort_is_dotted_grey(cohort):
    cohort.uns["subtype_colors"] = ["#110000", "#220000", "#330000", "#440000"]
    cohort.obs.loc[cohort.obs["subtype"] == "cycling", "os_months"] = np.nan
    ax = cms.pl.survival(cohort, "subtype", **KEYS)
    assert [(line.get_label(), line.get_color(), line.get_linestyle()) for line in ax.lines] == [
        ("indolent", "#110000", "-"),
        ("inflamed", "#330000", "-"),
        ("amplified", "#440000", "-"),
        ("Whole cohort", "#777777", ":"),
    ]
    assert f"{cohort.obs['os_months'].isna().sum()} rows left out" in texts(ax)


@pytest.mark.parametrize("wanted", [True, False])
def test_bands_marks_and_the_table_can_be_left_out(cohort, wanted):
    ax = cms.pl.survival(cohort, "subtype", bands=wanted, censor_marks=wanted, at_risk=wanted, **KEYS)
    for kind in (PolyCollection, PathCollection):
        assert sum(isinstance(drawn, kind) for drawn in ax.collections) == 4 * wanted
    assert ("Patients at risk" in texts(ax)) == wanted


def test_names_show_as_typed(cohort):
    names = ["CD4+/CD25 T Reg", "γδ T", r"$\x$", "_<b>"]
    cohort.obs["subtype"] = cohort.obs["subtype"].cat.rename_categories(names)
    ax = cms.pl.survival(cohort, "subtype", **KEYS)
    assert all(f" {name} (" in texts(ax) for name in names)
    assert [label.get_text() for label in ax.figure.axes[1].get_yticklabels()] == names


def test_curves_are_drawn_where_statistics_do_not_exist(cohort):
    cohort.obs[["os_event", "os_months"]] = 0
    ax = cms.pl.survival(cohort, "subtype", **KEYS)
    assert len(ax.lines) == 5
    assert "Too few events" in texts(ax)
    assert "median not reached" in texts(ax)


def test_a_trees_p_value_is_marked_as_exploratory(cohort):
    assert "Exploratory" not in texts(cms.pl.survival(cohort, "subtype", **KEYS))
    cohort.uns["subtype"] = {"kind": "vis_split", "format_version": 1}
    assert "Exploratory" in texts(cms.pl.survival(cohort, "subtype", **KEYS))


def test_it_draws_in_the_users_axes(cohort):
    _, (left, right) = plt.subplots(1, 2)
    assert cms.pl.survival(cohort, "subtype", ax=left, **KEYS) is left
    assert (len(left.lines), len(right.lines), len(plt.get_fignums())) == (5, 0, 1)


def test_the_plot_has_the_test_of_the_same_design(cohort):
    cohort.obs["site"] = np.arange(80) % 2
    design = {"time_key": "os_months", "event_key": "os_event", "strata": "site", "max_time": 60}
    ax = cms.pl.survival(cohort, "subtype", show=False, **design)
    assert ax.get_title("left") == cms.tl.survival(cohort, "subtype", **design).notes[0]
    assert ax.get_title("left").startswith("Stratified")
    assert max(line.get_xdata().max() for line in ax.lines) == 60
