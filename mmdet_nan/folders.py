"""Folders for output."""

from pathlib import Path

from mmdet_nan.errors import InputError


def make_empty_folder(folder: Path) -> None:
    """Create a folder for output, refusing one that already holds something."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not an empty folder. Name a new one.")
    folder.mkdir(parents=True, exist_ok=True)
