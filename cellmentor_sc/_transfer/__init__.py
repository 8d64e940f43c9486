"""Label transfer on arrays: cross-fitting, the classifier, novelty, batches, and the rule for "Unknown"."""
