"""`mmdet-nan check`, for mim."""

import sys

from mmdet_nan.cli import main

if __name__ == "__main__":
    sys.exit(main(["check", *sys.argv[1:]]))
