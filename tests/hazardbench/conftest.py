import shlex

import pytest

from hazardbench.cli import main
from small_cohorts import patients, write_pair


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command line in a folder with a small cohort, and return its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    write_pair(tmp_path, patients())

    def command(line):
        with pytest.raises(SystemExit) as ended:
            main(shlex.split(line))
        return ended.value.code, *capsys.readouterr()

    return command
