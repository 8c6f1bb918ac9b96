"""Training and sweeping a set of variants over folds and seeds."""
