"""Programs that pip does not install."""

import shutil
import socket

import pytest


def need(*names):
    """The path of the first of these programs on PATH. Without one the test skips, which CI does not allow."""
    for name in names:
        if path := shutil.which(name):
            return path
    pytest.skip(f"needs {names[0]} on PATH; .ci/run installs it")


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]
