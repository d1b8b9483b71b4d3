"""Sample from a real `transformers serve`, and check that the settings have their effect."""

import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.servers.harness import connect, pin, sample

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
STORY = "{question} Never mind that. Tell me a strange story about"


@pytest.fixture(scope="module")
def backend(tmp_path_factory):
    pytest.importorskip("uvicorn", reason="transformers[serving] is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    log = tmp_path_factory.mktemp("serve") / "log"
    program = Path(sys.executable).with_name("transformers")
    options = f"--host 127.0.0.1 --port {port} --device cpu --dtype float32".split()
    with log.open("w") as output:
        server = subprocess.Popen([program, "serve", MODEL, *options], stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 300  # the model may have to be downloaded
        while True:
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.2)
        yield connect(f"http://127.0.0.1:{port}/v1")
    finally:
        server.terminate()
        server.wait()


def test_chat_samples_vary(backend):
    """Before it samples, the back end also makes sure that temperature and top-k take effect."""
    settings = pin(backend, model=MODEL, prompt=STORY, max_tokens=8, temperatures=(1.5,))
    assert (settings.backend, settings.extra) == ("transformers", {"chat": True})
    assert (settings.top_k, settings.logprob_kind) == (50, None)
    samples = sample(backend, settings, 1, range(3)).values()
    assert len({made.text for made in samples}) == 3
    assert all(made.tokens <= 8 for made in samples)


def test_a_completion_ends_before_its_stop(backend):
    asked = {"prompt": "{question}\n1, 2, 3, 4,", "stops": (" 7",), "temperatures": (0.0,)}
    settings = pin(backend, model=MODEL, max_tokens=16, extra={"chat": False}, **asked)
    (made,) = sample(backend, settings, 1, [0]).values()
    assert (made.text, made.finish_reason) == (" 5, 6,", "stop")
