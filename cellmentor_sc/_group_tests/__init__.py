"""Differences between groups of patients, on arrays: tests, effect sizes, and the table of them."""
