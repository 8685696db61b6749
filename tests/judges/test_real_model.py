"""The `local` path against a real server and model. The model is far too small to judge well: this tests the path."""

import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from tests.judges.fakes import question
from tests.support.programs import free_port, need

pytestmark = pytest.mark.outside

KEY = "llama-key"
# Left to itself, a model of this size does not keep to the answer's form. The score and the words remain its own.
FORM = r'root ::= "Score: " ("0." [0-9] | "1") "\nReason: " [A-Za-z0-9 ]{10,40}'


@pytest.fixture
def server(tmp_path):
    program = need("llama-server")
    model = Path(os.environ.get("ABS_OTEL_TOOLS", ""), "models", "SmolLM2-135M-Instruct.gguf")
    if not model.is_file():
        pytest.skip("needs the model that .ci/install-judge-model puts under $ABS_OTEL_TOOLS")
    port, log = free_port(), tmp_path / "llama.log"
    command = [program, "--model", model, "--host", "127.0.0.1", "--port", str(port), "--api-key", KEY, "--offline"]
    command += ["--ctx-size", "1024", "--parallel", "1", "--threads", "1", "--no-warmup", "--grammar", FORM]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            wait_until_loaded(f"http://127.0.0.1:{port}/health", process, log)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


def wait_until_loaded(url, process, log):
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if httpx.get(url).is_success:
                return
        time.sleep(0.1)
    pytest.fail(f"llama-server did not start:\n{log.read_text()}")


def test_a_real_model_answers(server, judges, bystander):
    local = judges("llm_judge=local", adapter_url=server, adapter_key=KEY, timeout=120)
    answer = local.ask(question())
    print(answer)
    assert (answer.code, answer.adapter, answer.mock) == ("", "local", False), answer.reason
    assert 0 <= answer.score <= 1
    assert len(answer.reason) >= 8

    too_long = local.ask(question(response="and so on " * 1000))
    assert too_long.score is None
    assert "context" in too_long.reason
    assert "HTTP 401" in judges("local", adapter_url=server, adapter_key="wrong-key").ask(question()).reason
