from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
import pytest

import cellmentor_sc as cms


@pytest.fixture(scope="module")
def shared():
    _, cells = cms.datasets.pancreas()
    cells.obs["$donor$"] = cells.obs["batch"].cat.rename_categories(lambda name: rf"$\{name}$")
    return cms.tl.programs(cells[:500], "cell_type", n_starts=3, copy=True)


@pytest.fixture
def cells(shared):
    return shared.copy()


def words(texts):
    return [text.get_text() for text in texts]


def test_it_shows_what_the_tables_hold(cells):
    cells.uns["programs"]["stability"][:2] = 0.9, 0.84
    drawn = cms.pl.programs(cells, "$donor$", factors=[2, "P1"], n_genes=4, show=False)
    genes = list(cms.get.factor_genes(cells, [2, 1], n_genes=4)["target"])
    assert words(drawn["genes"].texts) == ["P2", *genes[:4], "P1", *genes[4:]]
    assert words(drawn["stability"].texts) == ["84%", "90%"]
    usage = cms.get.usage(cells, [2, 1])
    by_type = usage.groupby(cells.obs["cell_type"], observed=True).mean()
    by_donor = cms.tl.aggregate_samples(cells, "$donor$").to_df()[usage.columns]
    for name, shown in {"types": by_type / by_type.max(), "groups": by_donor / by_donor.mean() - 1}.items():
        assert words(drawn[name].get_xticklabels()) == list(shown.index)
        np.testing.assert_allclose(drawn[name].images[0].get_array(), shown.T, atol=1e-4)
    drawn["genes"].figure.draw_without_rendering()


def test_two_conditions_that_hardly_differ_are_pale_and_labels_are_optional(cells, refuses):
    cms.tl.programs(cells, n_starts=2)
    cells.obs["half"] = np.arange(cells.n_obs) % 2
    drawn = cms.pl.programs(cells, "half", show=False)
    assert set(drawn) == {"genes", "stability", "groups"}
    image = drawn["groups"].images[0]
    assert np.median(image.to_rgba(image.get_array())[..., :3]) > 0.85
    assert set(cms.pl.programs(cells, show=False)) == {"genes", "stability"}
    with refuses(cells, "as `groupby`"):
        cms.pl.factors_by_type(cells)


def test_a_hundred_types_stay_apart_and_in_the_figure(cells):
    cells.obs["cell_type"] = [f"CD4+/CD25 T Reg {number % 100}" for number in range(cells.n_obs)]
    ax = cms.pl.programs(cells, show=False)["types"]
    ax.figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
    assert len(boxes) == 100
    assert not any(one.overlaps(other) for one, other in pairwise(boxes))
    assert all(ax.figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_it_draws_in_the_place_of_the_users_axes(cells):
    figure, (ax, other) = plt.subplots(2)
    assert {panel.figure for panel in cms.pl.programs(cells, ax=ax, show=False).values()} == {figure}
    assert ax.has_data()
    assert not other.has_data()


def test_the_plots_of_factors_take_programs(cells):
    names = list(cells.uns["programs"]["names"])
    assert words(cms.pl.factor_genes(cells, 1, n_genes=3, key="programs", show=False).texts) == names[0].split()
    assert sorted(words(cms.pl.factors_by_type(cells, show=False).get_yticklabels())) == sorted(names)


def test_no_program_is_a_finding_and_no_run_is_an_error(islet_query, seed):
    with pytest.raises(KeyError, match=r"cms\.tl\.programs"):
        cms.pl.programs(islet_query)
    islet_query.X = np.random.default_rng(seed).poisson(2, islet_query.shape).astype(np.float32)
    cms.tl.programs(islet_query, "cell_type")
    for plot in (cms.pl.factor_genes, cms.pl.factors_by_type):
        assert words(plot(islet_query, show=False).texts) == ["No program was found."]
    assert words(cms.pl.programs(islet_query, "batch", show=False)["genes"].texts) == ["No program was found."]
