"""Running detectors over kinds and levels of noise."""
