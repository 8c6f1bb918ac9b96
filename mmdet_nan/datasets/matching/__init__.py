"""Finding images of one scene by their pixels, in time that grows linearly with their number.

`views` reduces each image to a thumbnail and local features, `candidates` looks up a few likely
partners for each, `overlap` aligns a pair and compares its pixels, and `search` runs the three.
"""
