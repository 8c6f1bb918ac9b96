"""Timing this package against stock MMDetection."""
