"""Helpers that tests in several folders use."""

import os
from pathlib import Path

import pytest

SHARED = Path(os.environ.get("NEARKIN_DATA", Path(__file__).parents[2] / "shared" / "data")).parent


def shared(name, folder="data"):
    """A public data file, such as "arff/iris.arff". The test is skipped without it."""
    path = SHARED / folder / name
    if not path.exists():
        pytest.skip(f"needs the public file {name}; set NEARKIN_DATA")
    return path
