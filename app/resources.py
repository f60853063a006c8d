"""Finds the folders that ship with the code."""

from pathlib import Path


def resource_dir(name: str) -> Path:
    """A wheel holds them inside the package; a checkout holds them beside it."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name
