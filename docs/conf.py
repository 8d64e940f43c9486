"""Sphinx settings: `sphinx-build -W docs docs/_build`."""

import runpy
from importlib.metadata import version as installed_version
from pathlib import Path

project = "cellmentor_sc"
project_copyright = "the cellmentor_sc developers"
release = installed_version(project)

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
exclude_patterns = ["_build", "jupyter_execute"]
default_role = "literal"
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "off"
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
napoleon_google_docstring = False
napoleon_use_ivar = True
# A Returns section lists the slots that are written, which are no types.
napoleon_custom_sections = ["Returns"]

html_theme = "furo"
html_title = project

# Sphinx reads only what is below this folder, so the tutorials are copied here, with their stored outputs.
_docs = Path(__file__).parent
_generated = _docs / "generated"
_generated.mkdir(exist_ok=True)
for _notebook in (_docs.parent / "tutorials").glob("*.ipynb"):
    (_generated / _notebook.name).write_bytes(_notebook.read_bytes().replace(b"](../docs/", b"](../"))
runpy.run_path(str(_docs / "gallery.py"))["write_gallery"](_generated)
