"""The Jupyter widget: Python works out what each view shows, and the JavaScript in `js/` draws it."""
