"""One reader for each label format. Each has `read(listing, index)`, which yields `Labels`."""
