import json
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings

from nearkin._runtime.compiler import undeclared_calls
from nearkin.cli import main

# No deadline, because the first example pays for compilation.
settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def only_declared_signatures():
    """`nearkin prepare` cannot compile what no annotation declares."""
    yield
    found, undeclared_calls[:] = undeclared_calls[:], []
    assert not found, "compiled code was called with types that its annotations do not declare"


@pytest.fixture
def nearkin(capfd):
    """Run a command line in this process."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        out, err = capfd.readouterr()
        return Ran(
            status, out, "".join(line for line in err.splitlines(True) if "note: compiling" not in line)
        )

    return run


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def error(self):
        """The one line of a refusal."""
        assert self.status != 0
        [line] = [line for line in self.err.splitlines() if not line.startswith(("note:", "Target "))]
        assert line.startswith("error: ")
        return line
