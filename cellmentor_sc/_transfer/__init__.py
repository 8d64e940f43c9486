"""Label transfer: the types' profiles, the classifier, novelty, batches, and the rule for "Unknown"."""
