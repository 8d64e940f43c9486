"""Real and simulated data for examples, and ready models, all available offline."""

from ._cohort import simulate_cohort
from ._models import model
from ._pancreas import pancreas
from ._splat import simulate_cells, splat_scenarios

__all__ = ["model", "pancreas", "simulate_cells", "simulate_cohort", "splat_scenarios"]
