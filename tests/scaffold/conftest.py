import os

import pytest
from click.testing import CliRunner

from abs_otel.cli.main import main


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs abs-otel in an empty folder, with none of its variables set."""
    monkeypatch.chdir(tmp_path)
    for name in os.environ:
        if name.startswith("ABS_"):
            monkeypatch.delenv(name)
    return lambda *arguments: CliRunner().invoke(main, arguments, catch_exceptions=False)
