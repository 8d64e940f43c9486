"""Groups of rows: comparison and survival."""
