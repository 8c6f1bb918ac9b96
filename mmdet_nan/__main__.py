"""`python -m mmdet_nan` is `mmdet-nan`."""

from mmdet_nan.cli import main

raise SystemExit(main())
