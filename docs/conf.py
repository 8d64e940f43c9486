"""Sphinx settings: `sphinx-build -W docs docs/_build`."""

from importlib.metadata import version as installed_version

project = "cellmentor_sc"
project_copyright = "the cellmentor_sc developers"
release = installed_version(project)

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
default_role = "literal"
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
napoleon_google_docstring = False
napoleon_use_ivar = True
# A Returns section lists the slots that are written, which are no types.
napoleon_custom_sections = ["Returns"]

html_theme = "furo"
html_title = project
