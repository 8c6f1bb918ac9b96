"""`mmdet-nan export`, for mim."""

import sys

from mmdet_nan.cli import main

if __name__ == "__main__":
    sys.exit(main(["export", *sys.argv[1:]]))
