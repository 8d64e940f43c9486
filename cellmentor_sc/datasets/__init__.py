"""Real and simulated data for examples, all available offline."""

from ._cohort import simulate_cohort
from ._pancreas import pancreas
from ._splat import simulate_cells
from ._splat_parameters import splat_scenarios

__all__ = ["pancreas", "simulate_cells", "simulate_cohort", "splat_scenarios"]
