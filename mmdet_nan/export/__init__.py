"""A trained detector in forms that need nothing of this package: stock mmdet, and ONNX."""
