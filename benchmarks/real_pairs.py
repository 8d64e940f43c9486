"""Score CellMentor and its peers on pairs of real studies, from the folder in CELLMENTOR_DATA.

Each method clusters or labels a query whose own labels it never sees. The peers need benchmarks/requirements.txt.
"""

import _comparison
from _pairs import HELD_OUT, MAIN, PANCREAS_AND_BLOOD, WATCHED, WIDE, WIDE_GROUPS

SUITES = {
    "pancreas_and_blood": PANCREAS_AND_BLOOD,
    **WIDE_GROUPS,
    "wide": WIDE,
    "main": MAIN,
    "watched": WATCHED,
    "held_out": HELD_OUT,
}

if __name__ == "__main__":
    _comparison.main(SUITES, option="--pairs", default=["main"], description=__doc__)
