"""A real JupyterLab on loopback, driven by Chromium or Firefox, for the widget's test and its benchmark."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import nbformat
from jupyter_client import BlockingKernelClient
from playwright.sync_api import sync_playwright

import cellmentor_sc

SECONDS = 120
QUIET_BROWSER = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
QUIET_BROWSER += ["--disable-gpu", "--no-first-run"]
IS_FIREFOX = os.environ.get("CELLMENTOR_BROWSER") == "firefox"
KERNEL = "jupyterapp.shell.currentWidget.sessionContext.session.kernel"
FRAMES = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
SETTINGS = {
    "@jupyter-widgets/jupyterlab-manager/plugin": {"saveState": True},
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/notebook-extension/tracker": {"windowingMode": "none"},
}


def find_browser():
    names = ("firefox-esr", "firefox") if IS_FIREFOX else ("chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


def launch(playwright):
    if IS_FIREFOX:
        # This channel drives a stock Firefox, by WebDriver BiDi. Firefox ESR 153 works with Playwright 1.62, not 1.66.
        return playwright.firefox.launch(executable_path=find_browser(), channel="moz-firefox")
    return playwright.chromium.launch(executable_path=find_browser(), args=QUIET_BROWSER)


@contextmanager
def open_notebook(folder, cells, size=(1280, 1100), pixel_ratio=1):
    """Run `cells` in a new notebook. Every request that is not to the server is blocked."""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, folder / "explore.ipynb")
    with serve(folder) as (address, token), sync_playwright() as playwright:
        browser = launch(playwright)
        page = browser.new_page(viewport={"width": size[0], "height": size[1]}, device_scale_factor=pixel_ratio)
        page.set_default_timeout(1000 * SECONDS)
        page.route(lambda url: not url.startswith(address), lambda route: route.abort())
        page.goto(f"{address}lab/tree/explore.ipynb?token={token}")
        lab = Lab(page, folder)
        try:
            yield lab
        finally:
            lab.kernel.stop_channels()
            browser.close()


@contextmanager
def serve(folder):
    for name, values in SETTINGS.items():
        path = folder / "settings" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(values))
    private = (
        "JUPYTER_CONFIG_DIR",
        "JUPYTER_DATA_DIR",
        "JUPYTER_RUNTIME_DIR",
        "JUPYTERLAB_WORKSPACES_DIR",
        "IPYTHONDIR",
    )
    environment = os.environ | {name: str(folder / name) for name in private}
    environment["JUPYTERLAB_SETTINGS_DIR"] = str(folder / "settings")
    environment["PYTHONPATH"] = str(Path(cellmentor_sc.__file__).parents[1])
    token = secrets.token_hex()
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", f"--IdentityProvider.token={token}"]
    options += ["--expose-app-in-browser", "--LabApp.extension_manager=readonly"]
    with (folder / "server.log").open("w") as log:
        command = [sys.executable, "-m", "jupyterlab", *options]
        server = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        try:
            yield awaited_file(folder, "JUPYTER_RUNTIME_DIR/jpserver-*.json")["url"], token
        finally:
            server.terminate()
            server.wait(SECONDS)


def awaited_file(folder, pattern):
    deadline = time.monotonic() + SECONDS
    while time.monotonic() < deadline:
        for path in folder.glob(pattern):
            if text := path.read_text():
                return json.loads(text)
        time.sleep(0.1)
    raise TimeoutError(f"JupyterLab wrote no {pattern}:\n{(folder / 'server.log').read_text()}")


class Lab:
    """The page, and a second connection to its kernel."""

    # To Firefox, its driver's double click is two single ones.
    can_double_click = not IS_FIREFOX

    def __init__(self, page, folder):
        self.page, self.folder = page, folder
        page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
        )
        self.kernel = BlockingKernelClient()
        self.kernel.load_connection_info(awaited_file(folder, "JUPYTER_RUNTIME_DIR/kernel-*.json"))
        self.kernel.start_channels()
        self.errors = []
        page.on("pageerror", lambda error: self.errors.append(error.stack))
        page.evaluate("jupyterapp.shell.collapseLeft()")
        self.command("notebook:run-all-cells")

    def command(self, name, **arguments):
        self.page.evaluate(
            "([name, args]) => jupyterapp.commands.execute(name, args).then(() => {})", [name, arguments]
        )

    def run_cell(self, number):
        self.page.evaluate("(number) => (jupyterapp.shell.currentWidget.content.activeCellIndex = number)", number)
        self.command("notebook:run-cell")

    def python(self, expression, setup=""):
        """Run `setup` in the kernel, and return the value of `expression`, which must be JSON."""
        asked = {"value": f"__import__('IPython').display.JSON([{expression}])"}
        reply = self.kernel.execute(setup, user_expressions=asked, reply=True, timeout=SECONDS)["content"]
        answer = reply.get("user_expressions", {}).get("value", reply)
        assert answer["status"] == "ok", answer
        return answer["data"]["application/json"][0]

    @contextmanager
    def busy(self, then=""):
        """Keep the kernel in a cell for the length of the block. The cell ends with the code `then`."""
        ended = self.folder / "ended"
        ended.unlink(missing_ok=True)
        wait = "import os, pathlib, time\npathlib.Path('started').write_text('1')\n"
        wait += "while not os.path.exists('ended'): time.sleep(0.02)\nos.remove('started')\n"
        self.kernel.execute(wait + then)
        awaited_file(self.folder, "started")
        try:
            yield
        finally:
            ended.touch()

    @contextmanager
    def outage(self, lost):
        """Lose the block's "requests" or its "replies", and then break the socket, which JupyterLab opens again."""
        part = {"requests": "send", "replies": "onmessage"}[lost]
        self.page.evaluate(f"() => {{ {KERNEL}._ws.{part} = () => {{}}; }}")
        yield
        self.page.evaluate(f"{KERNEL}._ws.close()")

    def set_theme(self, shade):
        self.command("apputils:change-theme", theme=f"JupyterLab {shade}")
        self.page.locator(f"body[data-jp-theme-name='JupyterLab {shade}']").wait_for(state="attached")
        self.page.locator("#jupyterlab-splash").wait_for(state="detached")

    def widget(self, cell=0):
        return Widget(self.page, self.page.locator(".jp-Cell").nth(cell).locator(".cms-explorer"))


class Widget:
    """One explorer, worked with the mouse."""

    def __init__(self, page, root):
        self.page, self.root = page, root
        self.settle()
        self.scroll_to_top()
        self.settle()

    def scroll_to_top(self):
        """Firefox's driver scrolls to whatever it clicks, even if that is in view."""
        self.root.evaluate("(root) => root.scrollIntoView()")

    def settle(self):
        self.root.and_(self.page.locator("[aria-busy=false]")).wait_for(state="attached")
        self.page.evaluate(FRAMES)

    def click(self, name):
        self.root.get_by_role("button", name=name, exact=True).click()
        self.settle()

    def press(self, name):
        """Click a button whether or not it is locked, and do not wait for Python."""
        self.root.get_by_role("button", name=name, exact=True).click(force=True)

    def part(self, panel, name):
        """A node or a feature's label inside the part of the widget with the class `cms-<panel>`."""
        return self.root.locator(f".cms-{panel} svg [role=button][data-name={json.dumps(name, ensure_ascii=False)}]")

    def open_node(self, name):
        self.part("hierarchy", name).click()
        self.settle()

    def place(self, selector, point):
        """The pixel at a share of an element's width and height."""
        self.scroll_to_top()
        box = self.root.locator(selector).first.bounding_box()
        return box["x"] + point[0] * box["width"], box["y"] + point[1] * box["height"]

    def drag(self, start, stop, selector=".cms-frame", steps=4):
        self.drag_pixels(self.place(selector, start), self.place(selector, stop), steps)

    def drag_pixels(self, start, stop, steps=4):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*stop, steps=steps)
        self.page.mouse.up()
        self.page.evaluate(FRAMES)

    def hover(self, selector, point):
        """The lines of the tooltip there, once Python has said who it is."""
        self.page.mouse.move(*self.place(selector, point))
        tooltip = self.root.get_by_role("tooltip")
        tooltip.filter(has_not_text="…").wait_for()
        return tooltip.inner_text().replace("−", "-").splitlines()

    def type_name(self, text):
        """Type over the node's name with real keys, without which Firefox does not take the field for changed."""
        self.root.get_by_label("Node name").press("ControlOrMeta+a")
        self.page.keyboard.type(text)

    def find(self, text):
        field = self.root.get_by_label("Find a feature")
        field.fill(text)
        field.press("Enter")
        self.settle()

    def paste(self, text):
        """Copy text from another field of the page, through the clipboard, and find it."""
        make = "(text) => Object.assign(document.body.appendChild(document.createElement('textarea')), {value: text})"
        source = self.page.evaluate_handle(make, text)
        source.evaluate("(field) => { field.focus({preventScroll: true}); field.select(); }")
        self.page.keyboard.press("ControlOrMeta+c")
        source.evaluate("(field) => field.remove()")
        for key in "ControlOrMeta+a", "ControlOrMeta+v", "Enter":
            self.root.get_by_label("Find a feature").press(key)
        self.settle()

    def choose(self, menu, option):
        self.root.get_by_label(menu).select_option(option)
        self.settle()

    def counts(self):
        return [int(text.replace(",", "")) for text in self.root.locator(".cms-side output").all_inner_texts()]

    def names(self):
        return self.root.locator(".cms-side input").evaluate_all("(fields) => fields.map((field) => field.value)")

    def name_sides(self, *names):
        for field, name in zip(self.root.locator(".cms-side input").all(), names, strict=False):
            field.fill(name)

    def confirm(self, *names):
        self.name_sides(*names)
        self.click("Split")
