"""Bringing another cohort onto the scale of a tree."""
