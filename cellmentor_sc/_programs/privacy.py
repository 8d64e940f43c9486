"""What is stored of the types, in a form from which no cell's counts can be worked out."""

from __future__ import annotations

import numpy as np
from scipy.optimize import nnls

# The mean of fewer cells shows too much of each, however it is rounded.
FEWEST_OF_A_TYPE = 10


def rounded_profiles(profiles: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Round profiles whose cells have unit noise to half a standard error, which adds 2% to their variance.

    An exact mean can be solved for each cell's counts, since those are whole numbers and each cell has its own total.
    """
    steps = 0.5 / np.sqrt(sizes)[:, None]
    return np.round(profiles / steps) * steps


def rounded_shares(shares: np.ndarray) -> np.ndarray:
    """Round positive shares in steps of a tenth. The exact share of a gene that one cell has would name that cell."""
    rounded = 1.1 ** np.round(np.log(shares) / np.log(1.1))
    return rounded / rounded.sum()


def estimated_sizes(profiles: np.ndarray, weights: np.ndarray, overall: np.ndarray, n_cells: int) -> np.ndarray:
    """Return about how many cells each type had, from the mixture of their profiles that gives the `overall` one."""
    # The profiles are at rest, so the programs take part.
    mixture = nnls(np.hstack([profiles.T, weights]), overall)[0][: len(profiles)]
    return n_cells * mixture / mixture.sum()
