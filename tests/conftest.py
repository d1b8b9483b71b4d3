import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def shared():
    """Public data sets and model output that are other people's, kept beside the checkout."""
    folder = ROOT.parent / "shared"
    if not (folder / "datasets").is_dir():
        pytest.skip("the public files in ../shared are absent")
    return folder


@pytest.fixture
def abscon(tmp_path, monkeypatch):
    """Run the command line as a real process in an empty folder."""
    monkeypatch.delenv("ABSCON_DB", raising=False)

    def run(*arguments, check=True, stdin=""):
        command = [sys.executable, "-m", "abscon", *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, input=stdin, capture_output=True, text=True)
        assert "Traceback" not in done.stderr, done.stderr
        assert not check or done.returncode == 0, done.stderr
        return done

    return run
