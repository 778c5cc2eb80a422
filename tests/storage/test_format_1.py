"""Files that format 1 once wrote must always load, and give the answers that they gave then."""

import inspect
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
from every_model import CASES

import nearkin as nk
from nearkin.data._learner import Learner
from nearkin.distances._measure import Measure

FOLDER = Path(__file__).with_name("format-1")
FILES = sorted(FOLDER.glob("*.nk"))
MEND = "add a case to tests/every_model.py, and run tests/storage/format-1/write_missing.py"


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_it_answers_as_it_did(path):
    answers = CASES[path.stem].answers(nk.load(path))
    for method, then in json.loads(path.with_suffix(".json").read_text()).items():
        is_measured = answers[method].dtype.kind == "f"
        assert answers[method].tolist() == (
            pytest.approx(np.array(then), rel=1e-9, abs=1e-12) if is_measured else then
        )


def public(module, parent):
    members = {name: getattr(module, name) for name in module.__all__ if name[0].isupper()}
    return {
        name for name, member in members.items() if inspect.isclass(member) and issubclass(member, parent)
    }


def test_every_public_learner_and_measure_has_a_file():
    assert {path.stem for path in FILES} == set(CASES), MEND
    outermost, named = set(), set()
    for path in FILES:
        with zipfile.ZipFile(path) as archive:
            text = archive.read("model.json").decode()
        assert json.loads(text)["version"] == 1
        outermost.add(json.loads(text)["model"]["class"])
        named.update(re.findall(r'"class": "([\w.]+)"', text))
    assert public(nk, Learner) == outermost, MEND
    # The two bases are abstract, and a function cannot be saved.
    measures = {
        f"{package}.{name}"
        for package in ("distances", "kernels")
        for name in public(getattr(nk, package), Measure) - {"Distance", "Kernel", "Function"}
    }
    assert measures <= named, MEND
