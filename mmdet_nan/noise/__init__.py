"""Noise models, written once for pixels and features."""
