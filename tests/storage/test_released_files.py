"""Files that any format once wrote must always load, and give the answers that they gave then."""

import inspect
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
from every_model import CASES

import nearkin as nk
from nearkin.catalogue import BY_CLASS_NAME
from nearkin.data._learner import Learner
from nearkin.measures import Measure
from nearkin.storage._migrations import VERSION

FOLDER = Path(__file__).parent
FILES = sorted(FOLDER.glob("format-*/*.nk"))
MEND = f"add a case to tests/every_model.py, and run tests/storage/format-{VERSION}/write_missing.py"


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_it_answers_as_it_did_and_after_another_save(path, tmp_path):
    with zipfile.ZipFile(path) as archive:
        assert path.parent.name == f"format-{json.loads(archive.read('model.json'))['version']}"
    model = nk.load(path)
    nk.save(model, tmp_path / "again.nk")
    for copy in (model, nk.load(tmp_path / "again.nk")):
        answers = CASES[path.stem].answers(copy)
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
    newest = [path for path in FILES if path.parent.name == f"format-{VERSION}"]
    assert {path.stem for path in newest} == set(CASES), MEND
    outermost, named = set(), set()
    for path in newest:
        with zipfile.ZipFile(path) as archive:
            text = archive.read("model.json").decode()
        outermost.add(json.loads(text)["model"]["class"])
        named.update(re.findall(r'"class": "([\w.]+)"', text))
    assert public(nk, Learner) == outermost - {"LogTarget"} - (BY_CLASS_NAME.keys() - nk.__all__), MEND
    # The two bases are abstract, and a function cannot be saved.
    measures = {
        f"{package}.{name}"
        for package in ("distances", "kernels")
        for name in public(getattr(nk, package), Measure) - {"Distance", "Kernel", "Function"}
    }
    assert measures <= named, MEND
