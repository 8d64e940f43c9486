"""Survival on arrays: the coding of status and time, curves, and tests."""
