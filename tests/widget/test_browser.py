"""The widget in real JupyterLab. One notebook serves all tests, and each starts from a new tree."""

import pytest

pytestmark = pytest.mark.xdist_group("browser")

CELLS = [
    """
import anndata, cellmentor_sc as cms
from sklearn.metrics import adjusted_rand_score

other = cms.datasets.simulate_cohort(80, rng=1)
other.var_names = ["<b>bold</b>", *other.var_names[1:]]
cms.tl.vis_split(other)
cms.tl.split_node(other, "root", ((0, 0), (0, 1)), names=("<img src=x>", "$x$"))
adata = cms.datasets.simulate_cohort()
cms.tl.vis_split(adata)
explorer = cms.pl.explore(adata)
explorer
""",
    "cms.pl.explore(other)",
]
START = """
adata._init_as_actual({})
cms.tl.vis_split(adata, time_key="os_months", event_key="os_event")
explorer.selection = []
"""


@pytest.fixture(scope="module")
def lab(open_notebook, tmp_path_factory):
    with open_notebook(tmp_path_factory.mktemp("lab"), CELLS) as lab:
        yield lab


@pytest.fixture
def expect():
    from playwright.sync_api import expect

    expect.set_options(timeout=90_000)
    return expect


@pytest.fixture
def start(lab, expect):
    def on(source):
        n_rows = lab.python("adata.n_obs", START.format(source))
        widget = lab.widget()
        expect(widget.root.locator(".cms-node")).to_have_text([f"root · {n_rows}"])
        # The answer comes after every update from the lines above, so none of those can disturb a gesture.
        widget.open_node("root")
        return widget

    yield on
    assert not lab.errors


@pytest.fixture
def widget(start):
    return start("cms.datasets.simulate_cohort()")


def sizes(lab):
    return lab.python("adata.obs['vis_split'].value_counts().to_dict()")


def check_replay(lab, widget):
    widget.click("Python code")
    code = widget.root.locator(".cms-code pre").inner_text()
    widget.click("Python code")
    replay = (
        f"fresh = anndata.AnnData(adata.X, adata.obs.filter(like='os_'), adata.var); exec({code!r}, dict(adata=fresh))"
    )
    assert lab.python("fresh.obs['vis_split'].equals(adata.obs['vis_split'])", replay)


def walk(lab, widget, expect, genes, lines):
    """Make the three splits of the paper's case study. `lines` are in shares of the plot, from its top left."""
    for gene in genes:
        widget.part("strip-y", gene).click()
    expect(widget.root.locator(".cms-legend")).to_contain_text(f"Mean of {', '.join(genes)}")
    assert lab.python("explorer.selection") == genes
    widget.drag(*lines[0])
    first, rest = widget.counts()
    widget.confirm("amplified", "rest")
    assert sizes(lab) == {"amplified": first, "rest": rest}
    expect(widget.root.locator(".cms-features").first).to_contain_text(f"↑ amplified: {genes[0]}")
    expect(widget.root.locator(".cms-survival tr")).to_have_count(4)
    widget.click("Clear 3")

    widget.open_node("rest")
    widget.drag(*lines[1])
    widget.confirm("second", "luminal")
    widget.open_node("luminal")
    widget.drag((0.52, 0.02), (0.98, 0.98), ".cms-loadings")
    widget.click("PCA on selection")
    widget.click("Suggest a line")
    widget.confirm()
    made = sizes(lab)
    assert len(made) == 4

    widget.click("Undo")
    assert set(sizes(lab)) == {"amplified", "second", "luminal"}
    widget.click("Redo")
    assert sizes(lab) == made
    assert "features=[" in lab.python("explorer.code")
    check_replay(lab, widget)
    return lab.python("adjusted_rand_score(adata.obs['vis_split'], adata.obs['subtype'])")


def test_the_case_study_on_a_simulated_cohort(lab, widget, expect):
    lines = [((0.1, 0.45), (0.9, 0.45)), ((0.45, 0.9), (0.45, 0.1))]
    assert walk(lab, widget, expect, ["AMPLICON1", "AMPLICON2", "AMPLICON3"], lines) > 0.9


def test_the_case_study_on_tcga(lab, start, expect, real_data):
    widget = start(f"anndata.read_h5ad({str(real_data / 'cohorts' / 'tcga_brca_cbio_zscores.h5ad')!r})")
    lines = [((0.1, 0.38), (0.9, 0.38)), ((0.1, 0.18), (0.9, 0.79))]
    assert walk(lab, widget, expect, ["ERBB2", "GRB7", "CDC6"], lines) > 0.5


def test_a_divider_moves_by_its_middle_its_ends_and_the_keys(lab, widget, expect):
    widget.drag((0.1, 0.7), (0.9, 0.7))
    widget.page.keyboard.press("Escape")
    expect(widget.root.locator(".cms-side").first).to_be_hidden()
    expect(widget.root).to_be_focused()

    widget.drag((0.1, 0.1), (0.9, 0.1))
    counts = [widget.counts()[0]]
    widget.drag((0.5, 0.1), (0.5, 0.45))
    counts.append(widget.counts()[0])
    widget.drag((0.1, 0.45), (0.1, 0.8))
    counts.append(widget.counts()[0])
    for _ in range(5):
        widget.page.keyboard.press("Shift+ArrowDown")
    widget.page.evaluate("new Promise(requestAnimationFrame)")
    counts.append(widget.counts()[0])
    assert counts == sorted(set(counts))

    widget.page.keyboard.press("Enter")
    widget.settle()
    assert sizes(lab)["A"] == counts[-1]
    expect(widget.root).to_be_focused()
    widget.page.keyboard.press("Control+z")
    widget.settle()
    assert sizes(lab) == {"root": 600}
    assert widget.page.locator(".jp-Cell").count() == len(CELLS)


def test_python_and_the_widget_change_one_tree(lab, widget, expect):
    lab.python("None", "cms.tl.grow_tree(adata, n_leaves=3)")
    expect(widget.root.locator(".cms-node")).to_have_count(5)
    widget.open_node("B")
    name = widget.root.get_by_label("Node name")
    name.fill("A")
    name.press("Enter")
    expect(widget.root.get_by_role("alert")).to_contain_text("'A' would stand for two nodes")
    expect(name).to_have_value("B")
    name.fill("others")
    name.press("Enter")
    widget.settle()
    widget.click("Prune")
    assert set(sizes(lab)) == {"A", "others"}
    check_replay(lab, widget)


def test_axes_overlays_search_and_hover(lab, widget, expect):
    widget.root.get_by_label("PC on the x axis").select_option("2")
    expect(widget.root.locator(".cms-title")).to_contain_text(["PC2", "PC1"])
    widget.root.get_by_label("Colour by").select_option("subtype")
    expect(widget.root.locator(".cms-legend")).to_contain_text("indolent")
    widget.page.mouse.move(*widget.place(".cms-frame", (0.2, 0.22)))
    expect(widget.root.get_by_role("tooltip")).to_contain_text("SIM-0")

    search = widget.root.get_by_label("Find a feature")
    search.fill("cycle1, TP53")
    search.press("Enter")
    expect(widget.root.get_by_role("alert")).to_contain_text("no feature named TP53")
    expect(widget.root.locator(".cms-legend")).to_contain_text("CYCLE1")
    assert widget.root.locator(".cms-loadings .cms-label:not(.cms-greyed)").all_text_contents() in ([], ["CYCLE1"])


def test_the_heatmap_zooms_down_to_single_rows(lab, widget, expect):
    widget.drag((0.5, 0.3), (0.53, 0.3), ".cms-heatmap .cms-body")
    widget.settle()
    widget.page.mouse.move(*widget.place(".cms-heatmap .cms-body", (0.6, 0.3)))
    patient, reading, _ = widget.root.get_by_role("tooltip").inner_text().splitlines()
    gene, shown = reading.replace("−", "-").split(": ")
    scaling = "adata.uns['vis_split']['scaling']"
    value = lab.python(
        f"float(((adata.to_df() - {scaling}['centre']) / {scaling}['spread']).loc[{patient!r}, {gene!r}])"
    )
    assert float(shown) == pytest.approx(value, abs=0.006)
    widget.click("Show all rows")
    expect(widget.root.locator(".cms-heatmap footer")).to_contain_text("Drag to zoom")


def test_a_second_widget_stands_apart_and_shows_names_as_text(lab, widget, expect):
    widget.click("Suggest a line")
    widget.confirm()
    second = lab.widget(1)
    expect(second.root.locator(".cms-node")).to_contain_text(["root", "<img src=x>", "$x$"])
    expect(second.root.locator(".cms-survival")).to_be_hidden()
    second.part("heatmap", "<b>bold</b>").click()
    expect(second.root.locator(".cms-chips")).to_have_text("<b>bold</b> ×")
    assert second.root.locator("img, b, mjx-container").count() == 0
    assert (lab.python("explorer.selection"), set(sizes(lab))) == ([], {"A", "B"})
