"""Using a trained detector on unlabelled images."""
