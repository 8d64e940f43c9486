"""The text that stands for a missing value."""

MISSING_MARKS = (
    *("", "NA", "N/A", "#N/A", "<NA>", "NaN", "NULL", "--", "'--"),
    *("[Not Available]", "[Not Applicable]", "[Not Evaluated]", "[Not Reported]", "[Unknown]"),
    *("[Discrepancy]", "[Pending]", "[Completed]"),
)
