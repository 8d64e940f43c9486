"""Vis-SPLIT."""
