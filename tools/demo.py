"""`mmdet-nan demo`, for mim."""

import sys

from mmdet_nan.cli import main

if __name__ == "__main__":
    sys.exit(main(["demo", *sys.argv[1:]]))
