import os

import pytest


@pytest.fixture(autouse=True)
def own_project(tmp_path, monkeypatch):
    """No config, variable or key of the person who runs the tests reaches a run."""
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith("ABS_") or name.endswith("_API_KEY") or name.upper().endswith("AUTHORIZATION"):
            monkeypatch.delenv(name)
