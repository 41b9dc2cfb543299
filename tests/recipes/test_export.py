import base64
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from forgeryzoo import zoo
from forgeryzoo.zoo.hdff import Hdff
from helpers import picture, plain_set, put, results_in


@pytest.fixture
def weights(tmp_path):
    detector = Hdff(**Hdff.test_options)
    detector.card.about = {"limits": "<img src=x> [a](b)"}
    detector.save(tmp_path / "weights")
    return tmp_path / "weights"


@pytest.fixture
def hub(tmp_path):
    """A stand-in for the Hub. Gives the settings that reach it, and the repositories that it was asked to create."""
    files, created = {}, []

    class Hub(BaseHTTPRequestHandler):
        def answer(self, content, status=200, etag=""):
            self.send_response(status)
            for header in {"ETag": f'"{etag}"', "X-Repo-Commit": "a" * 40, "Content-Length": len(content)}.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else content)

        def do_GET(self):
            name = self.path.rpartition("/")[2]
            found = self.path.startswith("/us/ours/resolve/") and name in files
            self.answer(files[name] if found else b"", 200 if found else 404, name.encode().hex())

        do_HEAD = do_GET

        def do_POST(self):
            lines = [json.loads(line) for line in self.rfile.read(int(self.headers["Content-Length"])).splitlines()]
            if self.headers["Authorization"] != "Bearer right":
                return self.answer(b"{}", 401)
            address = f"http://{self.headers['Host']}/us/ours"
            reply = {"url": address, "commitUrl": f"{address}/commit/{'a' * 40}", "commitOid": "a" * 40}
            if self.path == "/api/repos/create":
                created.extend(lines)
            elif not self.path.startswith("/api/models/us/ours/") and "validate" not in self.path:
                return self.answer(b"{}", 404)
            elif "/preupload/" in self.path:
                reply = {"files": [f | {"uploadMode": "regular", "shouldIgnore": False} for f in lines[0]["files"]]}
            elif "/commit/" in self.path:
                files.update({line["value"]["path"]: base64.b64decode(line["value"]["content"]) for line in lines[1:]})
            self.answer(json.dumps(reply).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        settings = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path / "hf")}
        yield {name: value for name, value in os.environ.items() if not name.startswith("HF_")} | settings, created
        server.shutdown()


def test_weights_go_to_a_private_repository_and_come_back(weights, hub, tmp_path):
    script = """
import os
from forgeryzoo.recipes.cli import main

for token, line, status in (
    ("wrong", "export weights --out hf:us/ours", 1),
    ("right", "export weights --out hf:ours", 0),
    ("right", "predict hf:us/ours a.png --out found", 0),
    ("right", "predict hf:us/theirs a.png --out missing", 1),
):
    os.environ["HF_TOKEN"] = token
    assert main(line.split()) == status
"""
    (env, created), image = hub, put(tmp_path / "a.png", picture())
    # In a process of its own, since the library reads the Hub's address when it is imported.
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout.startswith("Wrote hf:us/ours\n"), done.stderr
    refusal, missing = done.stderr.splitlines()
    assert refusal.startswith("forgeryzoo: could not push us/ours")
    assert missing.startswith("forgeryzoo: could not fetch us/theirs")
    assert [repository["visibility"] for repository in created] == ["private"]
    line = json.loads((tmp_path / "found" / "predictions.jsonl").read_text())
    assert line["score"] == zoo.load(weights).detect(image).score


def test_half_weights_are_smaller_and_predict_alike(weights, tmp_path, cli):
    cli("export", weights, "--half", "--out", tmp_path / "half")
    full, half = ((folder / "weights.safetensors").stat().st_size for folder in (weights, tmp_path / "half"))
    assert half < 0.6 * full
    scores = [zoo.load(folder, precision="float32").detect(picture()).score for folder in (weights, tmp_path / "half")]
    assert scores[0] == pytest.approx(scores[1], abs=1e-3)


def test_export_replaces_only_its_own_files(weights, tmp_path, cli, refused):
    mine = [put(tmp_path / name, "mine") for name in ("a/README.md", "b/weights.safetensors", "c.onnx")]
    for out in (tmp_path / "a", tmp_path / "b", tmp_path / "c.onnx"):
        assert "not written by this command" in refused("export", "diffnet", "--out", out)
    assert [path.read_text() for path in mine] == ["mine"] * 3 and len(list((tmp_path / "a").iterdir())) == 1
    for _ in range(2):
        cli("export", weights, "--out", tmp_path / "d")
    assert "is an input" in refused("export", tmp_path / "d", "--half", "--out", tmp_path / "d")


def test_a_card_takes_only_the_scores_of_its_own_weights(weights, tmp_path, cli, refused):
    results = tmp_path / "results"
    cli("benchmark", plain_set(tmp_path / "data"), "--models", weights, "ela", "--out", results)
    cli("export", weights, "--results", results, "--out", tmp_path / "out")
    (score,) = zoo.load(tmp_path / "out").card.about["scores"]
    assert score["metrics"]["pixel_auc"] == results_in(results)["weights"]["metrics"]["pixel_auc"]["value"]
    readme = (tmp_path / "out" / "README.md").read_text()
    assert f"{score['metrics']['pixel_auc']:.3f}" in readme and r"&lt;img src=x> \[a\](b)" in readme
    figure = results_in(results)["weights"]["metrics"]["pixel_auc"]
    assert "| data | all | as published | 3 forged, 2 authentic | native |" in readme
    assert "auc | {value:.3f} | {low:.3f} to {high:.3f} |".format(**figure) in readme
    assert "no result of these" in refused("export", "hdff.untrained", "--results", results, "--out", tmp_path / "b")
