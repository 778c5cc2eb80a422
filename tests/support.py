"""Helpers that tests in several folders use."""

import os
from pathlib import Path

import pytest
import sklearn
from packaging.version import Version

SHARED = Path(os.environ.get("NEARKIN_DATA", Path(__file__).parents[2] / "shared" / "data")).parent


def shared(name, folder="data"):
    """A public data file, such as "arff/iris.arff". The test is skipped without it."""
    path = SHARED / folder / name
    if not path.exists():
        pytest.skip(f"needs the public file {name}; set NEARKIN_DATA")
    return path


def sklearn_is_before(version):
    return Version(sklearn.__version__).release < Version(version).release
