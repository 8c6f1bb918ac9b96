"""Configs, training, run folders and prediction."""
