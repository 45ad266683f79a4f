from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from verifier.cli import run

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


class Run(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run the command line in this process."""

    def call(*arguments):
        code = run([str(argument) for argument in arguments])
        return Run(code, *capsys.readouterr())

    return call
