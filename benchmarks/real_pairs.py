"""Score CellMentor and its peers on pairs of real studies, from the folder in CELLMENTOR_DATA.

Each method clusters or labels a query whose own labels it never sees. The peers need benchmarks/requirements.txt.
"""

import _comparison
from _pairs import HELD_OUT, TUNING, WATCHED

SUITES = {"tuning": TUNING, "watched": WATCHED, "held_out": HELD_OUT}

if __name__ == "__main__":
    _comparison.main(SUITES, option="--pairs", default=["tuning"], description=__doc__)
