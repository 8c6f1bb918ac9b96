"""The fast path: the same detector, computed with less work. None of it is the method."""
