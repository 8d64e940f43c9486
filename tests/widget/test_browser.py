"""The widget in real JupyterLab. One notebook serves all tests, and each starts from a new tree in a new widget."""

import json

import numpy as np
import pytest
from matplotlib.colors import to_rgb

pytestmark = pytest.mark.slow

CELLS = [
    """
import gc, weakref
import anndata, numpy as np, cellmentor_sc as cms
from sklearn.metrics import adjusted_rand_score

cohort, other = cms.datasets.simulate_cohort(), cms.datasets.simulate_cohort(80, rng=1)
other.var_names = ["<b>bold</b>", *other.var_names[1:]]
cms.tl.vis_split(cohort)
cms.tl.vis_split(other)
cms.tl.split_node(other, "root", ((0, 0), (0, 1)), names=("<img src=x>", "$x$"))
""",
    "explorer = cms.pl.explore(cohort)\nexplorer",
    "cms.pl.explore(other.copy())",
]
START = "cms.tl.vis_split(cohort, time_key='os_months', event_key='os_event')"
ACROSS = ((0.1, 0.45), (0.9, 0.45))
UPRIGHT = ((0.45, 0.9), (0.45, 0.1))
# Each colour that is solid somewhere among the points, and how many pixels have it.
PAINTED = """(frame) => {
  const counts = {};
  for (const canvas of frame.querySelectorAll("canvas")) {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    for (let at = 0; at < data.length; at += 4) {
      const color = data.slice(at, at + 3).join();
      if (data[at + 3] > 220) counts[color] = (counts[color] ?? 0) + 1;
    }
  }
  return Object.entries(counts).map(([color, count]) => [...color.split(",").map(Number), count]);
}"""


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
def start(lab):
    def on(source="cms.datasets.simulate_cohort()", before="", after=""):
        lab.python("None", f"cohort = {source}\n{before}\n{START}\n{after}")
        lab.run_cell(1)
        return lab.widget(1)

    yield on
    errors, lab.errors[:] = lab.errors[:], []
    assert not errors


@pytest.fixture
def widget(start):
    return start()


def sizes(lab):
    return lab.python("cohort.obs['vis_split'].value_counts().to_dict()")


def hover_over(lab, widget, row):
    scores = np.array(lab.python("cms.tl.node_pca(cohort, 'root').scores[:, :2].tolist()"))
    across, up = (0.05 + (scores[row] - scores.min(axis=0)) / np.ptp(scores, axis=0)) / 1.1
    return widget.hover(".cms-frame", (across, 1 - up))


def painted(widget):
    return np.array(widget.root.locator(".cms-frame").evaluate(PAINTED))


def pixels_of(widget, color):
    found = painted(widget)
    return found[np.abs(found[:, :3] - 255 * np.array(to_rgb(color))).max(axis=1) < 6, 3].sum()


def check_replay(lab, widget):
    widget.click("Python code")
    code = widget.root.locator(".cms-code pre").inner_text()
    widget.click("Python code")
    fresh = "fresh = anndata.AnnData(cohort.X, cohort.obs.filter(like='os_'), cohort.var)"
    assert lab.python(
        "fresh.obs['vis_split'].equals(cohort.obs['vis_split'])", f"{fresh}; exec({code!r}, dict(cohort=fresh))"
    )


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

    widget.click("Undo split of luminal")
    assert set(sizes(lab)) == {"amplified", "second", "luminal"}
    widget.click("Redo split of luminal")
    assert sizes(lab) == made
    assert "features=[" in lab.python("explorer.code")
    check_replay(lab, widget)
    return lab.python("adjusted_rand_score(cohort.obs['vis_split'], cohort.obs['subtype'])")


def test_the_case_study_on_a_simulated_cohort(lab, widget, expect):
    assert walk(lab, widget, expect, ["AMPLICON1", "AMPLICON2", "AMPLICON3"], [ACROSS, UPRIGHT]) > 0.9


def test_the_case_study_on_tcga(lab, start, expect, real_data):
    widget = start(f"anndata.read_h5ad({str(real_data / 'cohorts' / 'tcga_brca_cbio_zscores.h5ad')!r})")
    lines = [((0.1, 0.38), (0.9, 0.38)), ((0.1, 0.18), (0.9, 0.79))]
    assert walk(lab, widget, expect, ["ERBB2", "GRB7", "CDC6"], lines) > 0.5


def test_names_stay_with_their_patients(lab, widget, expect):
    widget.drag(*ACROSS)
    widget.name_sides("lost", "too")
    widget.click("Cancel")
    widget.drag(*ACROSS[::-1])
    assert widget.names() == ["", ""]

    widget.name_sides("few", "many")
    widget.drag((0.1, 0.5), (0.9, 0.42))
    few, many = widget.counts()
    assert (widget.names(), few < many) == (["few", "many"], True)
    upper, lower = (widget.root.locator(".cms-side-name", has_text=name).bounding_box() for name in widget.names())
    assert upper["y"] < lower["y"]

    # The same patients lie above a gentle slope and right of a steep one, so the fields change places.
    widget.drag((0.05, 0.25), (0.95, 0.75))
    assert widget.names() == ["few", "many"]
    widget.drag((0.75, 0.95), (0.25, 0.05))
    assert widget.names() == ["many", "few"]
    expect(widget.root.get_by_label("Name of the right side")).to_have_value("few")

    widget.drag((0.9, 0.42), (0.1, 0.5))
    widget.click("Split")
    assert sizes(lab) == {"few": few, "many": many}


def test_a_split_is_made_on_the_plane_that_was_shown_or_not_at_all(lab, widget, expect):
    widget.drag(*ACROSS)
    widget.name_sides("upper", "lower")
    upper, lower = widget.counts()
    with lab.busy():
        widget.root.get_by_label("PC on the y axis").select_option("4")
        widget.press("Split")
        expect(widget.root.get_by_role("alert")).to_contain_text("had yet to plot PC1 and PC4")
    widget.settle()
    assert list(sizes(lab)) == ["root"]
    expect(widget.root.locator(".cms-verdict")).to_contain_text("Your line is kept")
    widget.choose("PC on the y axis", "2")
    assert (widget.names(), widget.counts()) == (["upper", "lower"], [upper, lower])
    widget.confirm("A", "B")
    assert sizes(lab) == {"A": upper, "B": lower}

    # After this cell there is a "B" again, with other patients.
    widget.open_node("B")
    with lab.busy("cms.tl.undo(cohort); cms.tl.split_node(cohort, 'root', ((0, 0), (0, 1)))"):
        widget.drag(*UPRIGHT)
        widget.press("Split")
    widget.settle()
    expect(widget.root.get_by_role("alert")).to_contain_text("nothing was done")
    assert set(sizes(lab)) == {"A", "B"}


def test_a_sent_split_is_shown_as_waiting_and_cannot_be_cancelled_or_redrawn(lab, widget, expect):
    waiting, alert = widget.root.locator(".cms-waiting"), widget.root.get_by_role("alert")
    widget.drag(*ACROSS)
    widget.name_sides("upper", "lower")
    counts = widget.counts()
    presses = [
        lambda: widget.page.keyboard.press("Control+z"),
        lambda: widget.press("Cancel"),
        lambda: widget.press("Undo line"),
        lambda: widget.drag((0.45, 0.9), (0.45, 0.6)),
        lambda: widget.drag((0.5, 0.45), (0.5, 0.8)),
        lambda: widget.root.locator(".cms-side input").first.press("x"),
        lambda: widget.press("Split"),
    ]
    with lab.busy():
        widget.press("Split")
        expect(waiting).to_be_visible()
        expect(waiting.get_by_role("status")).to_have_text("Waiting for Python to split root")
        expect(widget.root.get_by_role("button", name="Cancel")).to_be_disabled()
        for press in presses:
            press()
            expect(alert).to_contain_text("did nothing, as it came while Python had yet to split root")
            assert (widget.names(), widget.counts()) == (["upper", "lower"], counts)
            widget.press("Dismiss")
    widget.settle()
    expect(waiting).to_be_hidden()
    expect(alert).to_be_hidden()
    assert sizes(lab) == dict(zip(["upper", "lower"], counts, strict=True))
    widget.click("Undo split of root")
    expect(widget.root.locator(".cms-step")).to_have_text(["Undo", "Redo split of root"])


def test_a_name_typed_while_a_node_opens_renames_no_other(lab, start, expect):
    widget = start(after="cms.tl.split_node(cohort, 'root', ((0, 0), (0, 1)), names=('luminal', 'basal'))")
    name = widget.root.get_by_label("Node name")
    widget.open_node("luminal")
    with lab.busy():
        widget.part("hierarchy", "basal").click()
        name.click(force=True)
        expect(widget.root.get_by_role("alert")).to_contain_text("had yet to open basal")
        name.press_sequentially("TNBC")
        name.press("Enter")
    widget.settle()
    expect(name).to_have_value("basal")
    assert set(sizes(lab)) == {"luminal", "basal"}

    with lab.busy():
        widget.type_name("TNBC")
        name.press("Enter")
        name.press("Escape")
        name.blur()
        expect(widget.root.locator(".cms-waiting span")).to_have_text("Waiting for Python to rename basal to TNBC")
        expect(name).to_have_value("TNBC")
    widget.settle()
    assert set(sizes(lab)) == {"luminal", "TNBC"}


def test_every_quick_press_counts(lab, start, expect):
    widget = start(after="cms.tl.grow_tree(cohort, n_leaves=5)")
    with lab.busy():
        widget.root.locator(".cms-step").first.click(click_count=3)
        for gene in "CYCLE1", "AMPLICON1", "CYCLE1":
            widget.part("heatmap", gene).click()
        widget.root.get_by_role("button", name="Zoom in", exact=True).dblclick()
    widget.settle()
    assert (len(sizes(lab)), lab.python("explorer.selection")) == (2, ["AMPLICON1"])
    assert widget.root.get_by_role("alert").inner_text().count("Undid the split") == 3
    expect(widget.root.locator(".cms-heatmap footer")).to_contain_text("Rows 253\u2013348 of 600")

    for _ in range(4):
        widget.page.keyboard.press("Control+Shift+Z")
    expect(widget.root.get_by_role("alert")).to_contain_text("nothing to redo")
    assert len(sizes(lab)) == 5


@pytest.mark.parametrize("lost", ["requests", "replies"])
def test_a_dropped_connection_is_told_and_leaves_nothing_locked(lab, widget, expect, lost):
    widget.drag(*ACROSS)
    upper, lower = widget.counts()
    with lab.outage(lost):
        widget.press("Split")
        while lost == "replies" and len(sizes(lab)) == 1:
            pass
    expect(widget.root.get_by_role("alert")).to_contain_text("connection dropped while Python was to split root")
    widget.settle()
    if lost == "requests":
        assert list(sizes(lab)) == ["root"]
        widget.click("Split")
    expect(widget.root.locator(".cms-node")).to_have_count(3)
    assert sizes(lab) == {"A": upper, "B": lower}


def test_undo_drops_only_an_unconfirmed_line_and_says_what_it_takes_back(lab, start, expect):
    widget = start(after="cms.tl.grow_tree(cohort, n_leaves=3)")
    before = sizes(lab)
    widget.open_node("A")
    widget.drag(*UPRIGHT)
    expect(widget.root.locator(".cms-step").first).to_have_text("Undo line")
    widget.page.keyboard.press("Control+z")
    widget.settle()
    expect(widget.root.locator(".cms-side").first).to_be_hidden()
    expect(widget.root.locator(".cms-step")).to_have_text(["Undo split of B", "Redo"])
    assert sizes(lab) == before

    widget.page.keyboard.press("Control+z")
    expect(widget.root.get_by_role("alert")).to_have_text("Undid the split of B.")
    expect(widget.root.locator(".cms-step")).to_have_text(["Undo split of root", "Redo split of B"])
    assert widget.page.locator(".jp-Cell").count() == len(CELLS)


def test_renaming_spares_the_work_in_hand(lab, widget, expect):
    name, alert = widget.root.get_by_label("Node name"), widget.root.get_by_role("alert", include_hidden=True)
    widget.type_name("everyone")
    widget.click("Suggest a line")
    widget.name_sides("high", "low")
    counts = widget.counts()
    widget.type_name("all")
    name.press("Enter")
    widget.settle()
    assert (widget.names(), widget.counts()) == (["high", "low"], counts)
    widget.type_name("patients")
    widget.click("Split")
    assert sizes(lab) == dict(zip(["high", "low"], counts, strict=True))
    expect(alert).to_be_empty()

    widget.type_name("high")
    name.press("Enter")
    expect(alert).to_contain_text("'high' would stand for two nodes")
    expect(name).to_have_value("patients")
    widget.type_name("mistake")
    name.press("Escape")
    name.blur()
    widget.settle()
    expect(name).to_have_value("patients")

    widget.type_name("whole")
    widget.click("Prune")
    assert sizes(lab) == {"whole": 600}
    check_replay(lab, widget)


def test_ctrl_s_saves_a_notebook_that_holds_no_patient(lab, widget, expect):
    widget.drag(*ACROSS)
    widget.confirm()
    widget.find("CYCLE1")
    assert hover_over(lab, widget, 0)[0].startswith("SIM-0")
    expect(widget.page.locator(".lm-TabBar-tab.jp-mod-dirty")).to_have_count(1)
    widget.root.get_by_label("Find a feature").press("Control+s")
    expect(widget.page.locator(".lm-TabBar-tab.jp-mod-dirty")).to_have_count(0)
    notebook = json.loads((lab.folder / "explore.ipynb").read_text())
    models = notebook["metadata"]["widgets"]["application/vnd.jupyter.widget-state+json"]["state"]
    saved = models[lab.python("explorer.model_id")]
    assert not saved.get("buffers")
    assert len(json.dumps({**saved["state"], "_esm": "", "_css": ""})) < 1000
    assert "SIM-0" not in json.dumps(notebook)


def test_the_plot_its_controls_and_a_message_fit_1280_by_720(lab, start, expect, request):
    usual = lab.page.viewport_size
    request.addfinalizer(lambda: lab.page.set_viewport_size(usual))
    request.addfinalizer(lambda: lab.page.evaluate("jupyterapp.shell.collapseLeft()"))
    lab.page.set_viewport_size({"width": 1280, "height": 720})
    lab.page.evaluate("jupyterapp.shell.expandLeft()")
    widget = start(before="cohort.obs['cellmentor_label_level_2'] = cohort.obs['subtype']")
    assert widget.root.bounding_box()["width"] < 900
    widget.choose("Colour by", "cellmentor_label_level_2")
    widget.drag(*UPRIGHT)
    names = ["Luminal A, low proliferation", "Luminal A, low oestrogen"]
    widget.name_sides(*names)
    labels = widget.root.locator(".cms-side-name").all()
    assert [" ".join(label.locator("tspan").all_text_contents()) for label in labels] == names
    assert widget.root.locator(".cms-side input").first.evaluate("(field) => field.scrollWidth <= field.clientWidth")
    assert widget.root.get_by_label("Colour by").bounding_box()["width"] > 150

    widget.drag((0.02, 0.01), (0.3, 0.01))
    widget.click("Split")
    expect(widget.root.get_by_role("alert")).to_contain_text("on one side of the line")
    widget.scroll_to_top()
    parts = ".cms-message, .cms-toolbar, .cms-hierarchy, .cms-pca > header, .cms-selection, .cms-split-bar, .cms-frame"
    for part in widget.root.locator(f"{parts}, .cms-frame .cms-title").all():
        expect(part).to_be_in_viewport(ratio=0.97)
    frame = widget.root.locator(".cms-frame").bounding_box()
    assert min(frame["width"], frame["height"]) > 250


def test_a_colour_means_one_thing(lab, start):
    widget = start(after="cms.tl.grow_tree(cohort, n_leaves=3)")

    def hues(selector):
        read = "(marks) => marks.flatMap((mark) => ['fill', 'stroke'].map((part) => getComputedStyle(mark)[part]))"
        found = widget.root.locator(selector).evaluate_all(read)
        return {color for color in found if color.startswith("rgb(") and np.ptp(json.loads(f"[{color[4:-1]}]")) > 30}

    leaves = ".cms-overviews svg :not(.cms-mix, .cms-brush)"
    assert len(hues(leaves)) == 3
    widget.choose("Colour by", "subtype")
    widget.open_node("A")
    widget.drag(*UPRIGHT)
    assert not hues(f"{leaves}, .cms-tint")
    colors = lab.python("list(cohort.uns['subtype_colors'])")
    assert hues(".cms-mix") == {f"rgb{tuple(round(255 * part) for part in to_rgb(color))}" for color in colors}
    dashes = "(curves) => new Set(curves.map((curve) => curve.style.strokeDasharray)).size"
    assert widget.root.locator(".cms-leaf-curve .cms-curve").evaluate_all(dashes) == 3


def test_numbers_are_the_users_own_or_are_labelled(lab, start, expect):
    # Of 21 patients, the eleventh dies on day 2,455.
    change = """
cohort.X[:, 0] += 0.3
cohort.X[3, 0], cohort.X[5, 0] = 113, np.nan
cohort.obs["os_months"], cohort.obs["os_event"] = np.arange(2445, 2466), 1
"""
    widget = start("cms.datasets.simulate_cohort(21)", before=change)
    expect(widget.root.locator(".cms-survival tr").last).to_contain_text("2,455")
    gene, patients, values = lab.python(
        "[cohort.var_names[0], list(cohort.obs_names), np.nan_to_num(cohort.X[:, 0]).tolist()]"
    )
    label = widget.part("heatmap", gene)
    label.click()
    widget.settle()
    row, cells = label.bounding_box(), widget.root.locator(".cms-heatmap .cms-surface").bounding_box()
    down = (row["y"] + row["height"] / 2 - cells["y"]) / cells["height"]
    hovers = [widget.hover(".cms-heatmap .cms-surface", ((column + 0.5) / 21, down)) for column in range(21)]
    said = {patient: (own.removeprefix(f"{gene}: "), scaled) for patient, own, scaled, _ in hovers}
    assert said.pop(patients[3]) == ("113", "Scaled: +5.00 (clipped)")
    assert said.pop(patients[5]) == ("missing", "Scaled: 0.00")
    expected = {patient: value for patient, value in zip(patients, values, strict=True) if patient in said}
    assert {patient: float(own) for patient, (own, _) in said.items()} == pytest.approx(expected, rel=1e-3)
    assert len(said) == 19

    assert hover_over(lab, widget, 3)[:3] == [patients[3], f"{gene}: 113", "Scaled: +5.00 (clipped)"]


def test_a_divider_moves_by_its_middle_its_ends_and_the_keys(lab, widget, expect):
    widget.click("Suggest a line")
    suggested = widget.counts()
    for key in ["Shift+ArrowDown", "Shift+ArrowRight"] * 6:
        widget.page.keyboard.press(key)
    assert widget.counts() != suggested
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
    counts.append(widget.counts()[0])
    assert counts == sorted(set(counts))

    widget.page.keyboard.press("Enter")
    widget.settle()
    assert sizes(lab)["A"] == counts[-1]
    expect(widget.root).to_be_focused()


def test_a_double_click_splits_once_however_soon_python_answers(lab, widget, expect):
    if not lab.can_double_click:
        pytest.skip("the driver cannot double-click in this browser")
    widget.drag(*ACROSS)
    with lab.busy():
        widget.root.get_by_role("button", name="Split", exact=True).dblclick()
    widget.settle()
    widget.page.mouse.move(*widget.place(".cms-split-bar button:text-is('Prune')", (0.5, 0.5)))
    widget.page.mouse.down(click_count=2)
    widget.page.mouse.up(click_count=2)
    widget.settle()
    expect(widget.root.locator(".cms-message")).to_be_hidden()
    assert set(sizes(lab)) == {"A", "B"}


def test_every_node_of_14_leaves_is_named_and_the_open_one_is_in_view(lab, widget, expect):
    lab.python("None", "for name in 'root', *'ABCDEFGHIJKL': cms.tl.split_node(cohort, name, ((0, 0), (0, 1)))")
    expect(widget.root.locator(".cms-node")).to_have_count(27)
    inner = [text.split(" · ")[0] for text in widget.root.locator(".cms-node text", has_text=" · ").all_text_contents()]
    assert {"root", *"ABCDEFGHIJKL"} <= set(inner)
    assert widget.root.locator(".cms-leaves button").count() == 14
    widget.root.locator(".cms-leaves button[data-name=Z]").click()
    expect(widget.part("hierarchy", "L")).to_be_in_viewport(ratio=0.99)
    widget.drag(*UPRIGHT)
    widget.confirm()
    expect(widget.part("hierarchy", "Z")).to_be_in_viewport(ratio=0.99)
    expect(widget.part("hierarchy", "Z")).to_have_attribute("aria-pressed", "true")


def test_axes_search_and_a_long_selection(lab, widget, expect):
    widget.choose("PC on the x axis", "2")
    expect(widget.root.locator(".cms-frame .cms-title")).to_contain_text(["PC2", "PC1"])
    genes = lab.python("list(cohort.var_names[:14])")
    widget.find(repr([*map(str.lower, genes), "TP53"]))
    widget.root.get_by_label("Find a feature").blur()
    widget.settle()
    expect(widget.root.get_by_role("alert")).to_contain_text("no feature named TP53")
    for gene in genes:
        expect(widget.root.get_by_role("button", name=f"Deselect {gene}", exact=True)).to_be_in_viewport(ratio=0.99)
    widget.choose("Colour by", "subtype")
    widget.click(f"Deselect {genes[-1]}")
    assert lab.python("explorer.selection") == genes[:-1]
    expect(widget.root.get_by_label("Colour by")).to_have_value("subtype")


def test_each_pasted_name_is_selected_or_reported(lab, start, expect):
    factors = """
cohort.var_names = ["UBE2C", "ESR1", "PGR", "ERBB2", "CD4", "T", *cohort.var_names[6:]]
cohort.obsm["usage"] = cohort.to_df().iloc[:, :3].set_axis(["F6 Platelet", "F8 CD4 T", "F9 CD8 T"], axis=1)
"""
    widget = start(before=factors, after="cms.tl.vis_split(cohort, use_rep='usage')")
    for text, selected, rest in [
        ('[1] "UBE2C" "PGR"  \n[3] "ESR1"  "TP53"\n', ["UBE2C", "PGR", "ESR1"], "TP53"),
        ("ESR1, PGR, 'ERBB2'", ["ESR1", "PGR", "ERBB2"], ""),
        ("F8 CD4 T\r\nF9 CD8 T\r\nF7 CD4 T\r\n", ["F8 CD4 T", "F9 CD8 T"], "F7 CD4 T"),
        ("ESR1\nPLAT", ["ESR1"], "PLAT"),
    ]:
        lab.python("None", "explorer.selection = []")
        widget.paste(text)
        assert lab.python("explorer.selection") == selected
        expect(widget.root.get_by_label("Find a feature")).to_have_value(rest)
        alert = widget.root.get_by_role("alert", include_hidden=True)
        expect(alert).to_have_text(rest and f"The data has no feature named {rest}.")


def test_a_rare_class_in_a_crowd_is_seen_highlighted_and_zoomed_to(lab, start, expect):
    rare = "cohort.obs['kind'] = ['rare'] * 6 + ['usual'] * 5994; cohort.uns['kind_colors'] = ['#ff0000', '#0000ff']"
    widget = start("cms.datasets.simulate_cohort(6000)", before=rare)
    widget.choose("Colour by", "kind")
    assert pixels_of(widget, "red") > 20
    assert pixels_of(widget, "blue") > 1000
    widget.click("rare 6")
    widget.page.mouse.move(0, 0)
    widget.settle()
    assert (pixels_of(widget, "red") > 20, pixels_of(widget, "blue")) == (True, 0)

    ticks = widget.root.locator(".cms-frame .cms-tick")
    whole = ticks.all_text_contents()
    if lab.can_double_click:
        widget.page.mouse.dblclick(*widget.place(".cms-frame", (0.3, 0.7)))
    else:
        widget.root.get_by_role("button", name="Zoom into the plot").click()
    widget.settle()
    assert ticks.all_text_contents() != whole
    widget.drag(*UPRIGHT)
    left, right = widget.counts()
    widget.confirm()
    assert sizes(lab) == {"A": left, "B": right}


def test_expression_stands_out_from_either_theme(lab, widget, expect, request):
    def contrast(paper):
        linear = (np.vstack([painted(widget)[:, :3] / 255, to_rgb(paper)]) ** 2.2) @ [0.2126, 0.7152, 0.0722] + 0.05
        return np.maximum(linear[:-1] / linear[-1], linear[-1] / linear[:-1]).min()

    widget.find("AMPLICON1")
    assert contrast("white") > 2
    ramp = widget.root.locator(".cms-legend .cms-ramp")
    on_light = ramp.get_attribute("style")
    request.addfinalizer(lambda: lab.set_theme("Light"))
    lab.set_theme("Dark")
    expect(ramp).not_to_have_attribute("style", on_light)
    assert contrast("#111111") > 3
    # With 0.5 for all three channels, the contrast to the paper is 4.7.
    fill = widget.root.locator(".cms-label.cms-greyed").first.evaluate("(label) => getComputedStyle(label).fill")
    assert float(fill.split()[1]) > 0.5


def test_the_heatmap_zooms_down_to_single_rows(widget, expect):
    assert widget.hover(".cms-heatmap .cms-body", (0.6, 0.3))[0].startswith(("Mean of 2 rows", "SIM-0"))
    widget.drag((0.5, 0.3), (0.53, 0.3), ".cms-heatmap .cms-body")
    widget.settle()
    expect(widget.root.locator(".cms-heatmap footer")).to_contain_text("of 600")
    assert widget.hover(".cms-heatmap .cms-body", (0.6, 0.3))[0].startswith("SIM-0")
    widget.click("Show all rows")
    expect(widget.root.locator(".cms-heatmap footer")).to_contain_text("Drag to zoom")


def test_a_second_widget_stands_apart_and_shows_names_as_text(lab, widget, expect):
    widget.click("Suggest a line")
    widget.confirm()
    lab.python("gc.collect()")
    second = lab.widget(2)
    expect(second.root.locator(".cms-node")).to_contain_text(["root", "<img src=x>", "$x$"])
    expect(second.root.locator(".cms-survival")).to_be_hidden()
    second.part("heatmap", "<b>bold</b>").click()
    expect(second.root.locator(".cms-chips")).to_have_text("<b>bold</b> ×")
    assert second.root.locator("img, b, mjx-container").count() == 0
    assert (lab.python("explorer.selection"), set(sizes(lab))) == ([], {"A", "B"})


def test_a_widget_stores_nothing_once_its_variable_is_replaced(lab, widget, expect, request):
    request.addfinalizer(lambda: lab.python("gc.enable()"))
    widget.drag(*ACROSS)
    lab.python("None", "gc.disable(); old = weakref.ref(cohort); cohort = cohort[:300].copy()")
    widget.click("Split")
    expect(widget.root.get_by_role("alert")).to_contain_text("`cohort` was replaced, so nothing was done")
    assert lab.python("[list(each.obs['vis_split'].cat.categories) for each in (old(), cohort)]") == [["root"]] * 2


def test_a_moved_cell_keeps_the_tree_of_an_object_without_a_variable(lab, expect):
    widget = lab.widget(2)
    widget.open_node("$x$")
    widget.drag(*UPRIGHT)
    widget.confirm("kept", "too")
    lab.page.evaluate("jupyterapp.shell.currentWidget.content.activeCellIndex = 2")
    for direction, place in ("up", 1), ("down", 2):
        lab.command(f"notebook:move-cell-{direction}")
        lab.widget(place)
        lab.python("gc.collect()")
    widget.open_node("kept")
    expect(widget.root.get_by_label("Node name")).to_have_value("kept")
    assert "names=('kept', 'too')" in widget.root.locator(".cms-code pre").text_content()
    widget.click("Undo split of $x$")
    expect(widget.root.locator(".cms-node")).to_have_count(3)


def test_data_is_let_go_with_its_variable_or_when_its_cell_runs_again(lab, widget, expect):
    count = "sum(isinstance(thing, anndata.AnnData) for thing in gc.get_objects())"
    before = lab.python(count, "gc.collect()")
    lab.run_cell(2)
    lab.widget(2)
    assert lab.python(count, "del cohort; gc.collect()") == before - 1
    widget.click("Suggest a line")
    expect(widget.root.get_by_role("alert")).to_contain_text("deleted or replaced")


def test_a_restart_is_told_and_leaves_the_code_to_copy(lab, widget, expect):
    """The last test, as it ends the kernel."""
    widget.drag(*ACROSS)
    widget.confirm()
    widget.open_node("B")
    with lab.busy():
        widget.root.get_by_role("button", name="Suggest a line").click()
        lab.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel().then(() => {})")
    expect(widget.root.locator(".cms-notice")).to_contain_text("kernel was restarted")
    expect(widget.root.locator(".cms-columns")).to_have_attribute("inert", "")
    expect(widget.root).to_have_attribute("aria-busy", "false")
    expect(widget.root.get_by_role("button", name="Undo split of root")).to_be_disabled()
    widget.click("Python code")
    assert "cms.tl.split_node(cohort, 'root'" in widget.root.locator(".cms-code pre").inner_text()
