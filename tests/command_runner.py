"""Running the `hf-lac` command inside the test process, which saves the start-up time of a new one."""

import signal
import sys
from typing import NamedTuple

import pytest

from hf_lac.cli import main


class CommandResult(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str

    def assert_error(self, message):
        assert self.exit_code != 0
        assert message in self.stderr.splitlines()[-1]


@pytest.fixture
def run_command(monkeypatch, capfdbinary, tmp_path):
    """Return a function that runs the command in `tmp_path`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["hf-lac", *map(str, arguments)])
        exit_code = 0
        try:
            main()
        except SystemExit as error:
            exit_code = error.code
        return CommandResult(exit_code, *(output.decode() for output in capfdbinary.readouterr()))

    return run
