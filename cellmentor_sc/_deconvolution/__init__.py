"""Shares of cells in bulk samples and spots."""
