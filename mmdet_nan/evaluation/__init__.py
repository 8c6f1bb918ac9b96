"""Scoring detectors."""
