"""Survival, and tests between groups of patients."""
