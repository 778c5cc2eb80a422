import warnings

import pytest

import nearkin as nk


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes to a file of the given name, and give its path."""

    def save(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def read():
    """`nk.read`, with its notices as one more result."""

    def read_with_notices(*arguments, **options):
        with warnings.catch_warnings(record=True, action="always") as notices:
            X, y = nk.read(*arguments, **options)
        return X, y, " ".join(str(notice.message) for notice in notices)

    return read_with_notices
