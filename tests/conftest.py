"""Keeps the tests off the network and clear of the user's settings, and lets CI forbid skips."""

import os

import pytest

for name in [name for name in os.environ if name.startswith(("ABS_", "OTEL_")) and not name.startswith("ABS_OTEL_")]:
    del os.environ[name]
os.environ.update(ABS_SIMILARITY_MODEL="wordllama", AWS_EC2_METADATA_DISABLED="true", HF_HUB_DISABLE_TELEMETRY="1")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("ABS_OTEL_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"no test may skip here: {report.longrepr[-1]}"
    return report
