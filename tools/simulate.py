"""`mmdet-nan simulate`, for mim."""

import sys

from mmdet_nan.cli import main

if __name__ == "__main__":
    sys.exit(main(["simulate", *sys.argv[1:]]))
