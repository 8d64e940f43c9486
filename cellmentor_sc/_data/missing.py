"""The text that stands for a missing value, in any column and in any file."""

# What spreadsheets, R, pandas, the GDC and cBioPortal write. R's missing integer is the lowest int32.
MISSING_MARKS = (
    *("", "NA", "N/A", "#N/A", "<NA>", "NaN", "NULL", "--", "'--", "-2147483648"),
    *("[Not Available]", "[Not Applicable]", "[Not Evaluated]", "[Not Reported]", "[Unknown]"),
    *("[Discrepancy]", "[Pending]", "[Completed]"),
)
_IN_ANY_CASE = {mark.casefold() for mark in MISSING_MARKS}
# A genotype, and sodium.
_NAMES = {"null", "Null", "Na"}


def is_missing_mark(text: str) -> bool:
    """Tell whether text stands for a missing value, whatever its letter case and the spaces around it."""
    return text.strip().casefold() in _IN_ANY_CASE and text.strip() not in _NAMES
