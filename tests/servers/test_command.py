"""`abscon sample --base-url`, as a process."""

import json

from tests.servers.scripted import ScriptedServer

KEY, PASSWORD, QUERY_KEY = "key-4f9a7c21", "pass-81be03d5", "query-c6d2e970"


def test_a_run_fails_resumes_and_keeps_its_secrets(abscon, tmp_path, monkeypatch):
    monkeypatch.setenv("ABSCON_API_KEY", KEY)
    with ScriptedServer(api_key=KEY) as keyed, ScriptedServer() as other:
        url = other.url.replace("://", f"://ann:{PASSWORD}@") + f"?api-key={QUERY_KEY}"
        command = ["sample", "--model", "tiny", "--run", "served", "--limit", 3]
        command += ["--featurizer", "none", "--base-url", keyed.url, "--base-url", url]
        echo = (400, {"error": {"message": f"Bad: {KEY} {PASSWORD} {QUERY_KEY}"}})
        keyed.always = other.always = echo
        failed = abscon(*command, check=False)
        keyed.always = other.always = None
        resumed = abscon(*command)
    assert failed.returncode and "Bad: *** *** ***" in failed.stderr
    query = "SELECT count(*) AS samples, count(mean_logprob) AS scored FROM samples"
    counts = json.loads(abscon("sql", query, "--format", "json").stdout)
    assert counts == [{"samples": 30, "scored": 30}]
    written = (failed.stderr + resumed.stderr + abscon("export", "served").stdout).encode()
    written += b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert not [secret for secret in (KEY, PASSWORD, QUERY_KEY) if secret.encode() in written]
