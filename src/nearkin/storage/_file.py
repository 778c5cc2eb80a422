"""The container: an uncompressed zip of `model.json` and `arrays.bin`."""

import errno
import json
import os
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from nearkin._runtime import ModelFileError, PathLike, __version__, atomic_write, quietly
from nearkin.data import Learner
from nearkin.storage._classes import custom_classes
from nearkin.storage._decode import CustomPart, Decoder, UnknownPart
from nearkin.storage._encode import Encoder
from nearkin.storage._migrations import VERSION

FORMAT = "nearkin model"
_HEADER, _ARRAYS = "model.json", "arrays.bin"


def save(model: object, path: PathLike) -> None:
    """Write a fitted model to a file that holds only data.

    The file is written whole or not at all, and every later release of nearkin can read it with `load`.

    Parameters
    ----------
    model : estimator
        A fitted nearkin learner.
    path : str or path
        The file to write, by convention with the extension ".nk".

    Raises
    ------
    ModelFileError
        If the model holds something other than data, such as a Python function. Pickle works for those.

    Examples
    --------
    >>> import tempfile
    >>> import nearkin as nk
    >>> model = nk.BaselineRegressor().fit([[1], [2]], [10, 20])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     nk.save(model, f"{folder}/model.nk")
    ...     print(nk.load(f"{folder}/model.nk"))
    Baseline: always 15, the mean of the training rows
    """
    if isinstance(model, str | os.PathLike):
        raise ModelFileError("save takes the model first and then the path")
    if isinstance(model, Learner):
        check_is_fitted(model)
    encoder = Encoder()
    header = {"format": FORMAT, "version": VERSION, "written_by": __version__}
    text = json.dumps(header | {"model": encoder.encode(model, "the model")}, allow_nan=False)
    if not isinstance(model, Learner):
        raise ModelFileError(f"cannot save a {type(model).__name__}: a model file holds a fitted learner")
    # ZipInfo's fixed date makes equal models give equal files.
    with atomic_write(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), text)
        with archive.open(zipfile.ZipInfo(_ARRAYS), "w", force_zip64=True) as arrays:
            for array in encoder.arrays:
                arrays.write(array.reshape(-1).view(np.uint8).data)


def load(path: PathLike, classes: Iterable[type] = ()) -> Any:
    """Read the model in a file that `save` wrote. Loading runs no code from the file.

    Parameters
    ----------
    path : str or path
        The model file.
    classes : list of classes, optional
        Your own subclasses of `Distance` and `Kernel` that the model uses. The file holds only the name and
        the parameters of such a measure, and no class is looked up anywhere else.

    Returns
    -------
    estimator
        The fitted model.
    """
    location, custom = Path(path).expanduser(), custom_classes(classes)
    if not location.exists():
        raise FileNotFoundError(errno.ENOENT, "no such file; check its name and folder", str(path))
    with location.open("rb") as stream:
        if stream.read(2) != b"PK":
            raise _not_a_model(path)
        try:
            with zipfile.ZipFile(stream) as archive, quietly():
                return _read(archive, location.stat().st_size, path, custom)
        except ModelFileError:
            raise
        except CustomPart as part:
            raise ModelFileError(
                f"{path} uses a measure that is not part of nearkin, {part}; "
                "give its class in Python, as in nk.load(path, classes=[...])"
            ) from None
        except UnknownPart as part:
            raise ModelFileError(
                f"{path} uses {part}, which nearkin {__version__} does not know; upgrade nearkin"
            ) from None
        except Exception as error:  # whatever an altered file makes a learner's checks raise
            reason = (
                f"it lacks {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0][:200]
            )
            raise ModelFileError(
                f"{path} is damaged ({reason}); copy it again or train a new model"
            ) from error


def _not_a_model(path: PathLike) -> ModelFileError:
    return ModelFileError(f"{path} is not a nearkin model; name a file written by `nearkin train` or nk.save")


def _read(archive: zipfile.ZipFile, file_size: int, path: PathLike, custom: dict[str, type]) -> Learner:
    if _HEADER not in archive.namelist():
        raise _not_a_model(path)
    for member in archive.infolist():
        if member.compress_type != zipfile.ZIP_STORED or member.file_size > file_size:
            raise ValueError("its parts must be stored without compression")
    header = json.loads(archive.read(_HEADER))
    if header.get("format") != FORMAT:
        raise _not_a_model(path)
    if header["version"] > VERSION:
        raise ModelFileError(
            f"{path} has format version {header['version']}, newer than this release's {VERSION}; "
            "upgrade nearkin"
        )
    if header["version"] not in range(1, VERSION + 1):
        raise ValueError("its format version is not valid")
    with archive.open(_ARRAYS) as stream:
        decoder = Decoder(stream, archive.getinfo(_ARRAYS).file_size, header["version"], custom)
        model = decoder.decode(header["model"])
    # Only a part that was read to its end has had its checksum tested.
    if decoder.bytes_left or not model.__sklearn_is_fitted__():
        raise ValueError("its parts do not agree")
    get_tags(model)  # fails unless a model that wraps a learner has one
    return model
