import base64
import io
import json
import subprocess
import threading
import urllib.error
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scripted import Scripted, jpeg_of
from werkzeug.datastructures import FileStorage
from werkzeug.test import encode_multipart

from forgeryzoo import zoo
from forgeryzoo.recipes import create_app
from forgeryzoo.recipes.web.serving import Limits
from helpers import COMMAND, HOSTILE, encoded, picture, put

PAGE = encoded(picture(0, (300, 400)), "JPEG")


def pdf(pages):
    return encoded(picture(), "PDF", save_all=True, append_images=[Image.fromarray(picture())] * (pages - 1))


def upload(client, content=PAGE, path="/api/predict", **fields):
    return client.post(path, data={"file": (io.BytesIO(content), HOSTILE), **fields})


@pytest.fixture(scope="module")
def client():
    return create_app(["ela", "all-forged"], Limits(megabytes=1, pages=2, megapixels=1)).test_client()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The address and process of the real command, started in an empty folder."""
    folder = tmp_path_factory.mktemp("serve")
    command = COMMAND, "serve", "--port=0", "--max-mb=1", "--models", "diffnet", "ela"
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=folder) as process:
        try:
            yield process.stderr.readline().split()[-1], process
        finally:
            process.kill()
        assert process.stderr.read() == "" and not list(folder.iterdir())


def post(address, content, name, **headers):
    boundary, body = encode_multipart({"file": FileStorage(io.BytesIO(content), name), "models": "diffnet"})
    headers["Content-Type"] = f"multipart/form-data; boundary={boundary}"
    try:
        with urllib.request.urlopen(urllib.request.Request(address, body, headers)) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as refusal:
        return refusal.code, refusal.read().decode()


def test_the_api_gives_what_the_detector_gives(client, tmp_path):
    (page,) = upload(client, models="ela").json["pages"]
    expected = zoo.load("ela").detect(put(tmp_path / "a.jpg", PAGE))
    assert (page["image"], page["width"], list(page["models"])) == (HOSTILE, 400, ["ela"])
    heatmap = Image.open(io.BytesIO(base64.b64decode(page["models"]["ela"].pop("heatmap").partition(",")[2])))
    np.testing.assert_allclose(np.asarray(heatmap) / 255, expected.heatmap, atol=0.002)
    assert page["models"]["ela"] == json.loads(json.dumps(expected.summary() | {"close": expected.close}))
    assert page["models"]["ela"].keys() >= {"score", "threshold", "forged", "verdict", "regions"}
    assert [(p["page"], len(p["models"])) for p in upload(client, pdf(2)).json["pages"]] == [(1, 2), (2, 2)]
    listed = client.get("/api/models").json
    assert [model["name"] for model in listed["models"]] == ["ela", "all-forged"]
    assert listed["models"][0].keys() == {"name", "purpose", "threshold"}
    assert listed["limits"] == {"megabytes": 1, "pages": 2, "megapixels": 1, "queue": 4}
    assert client.get("/api/absent").json.keys() == {"error"}


def test_every_file_of_a_request_is_answered_and_they_share_its_limits(client):
    def send(path, *contents, **fields):
        files = [(io.BytesIO(content), f"{number}.jpg") for number, content in enumerate(contents)]
        return client.post(path, data={"file": files, **fields})

    assert [page["image"] for page in send("/api/predict", PAGE, PAGE).json["pages"]] == ["0.jpg", "1.jpg"]
    assert send("/api/predict", PAGE, pdf(2)).status_code == 413
    assert send("/api/predict", PAGE, b"words").json["error"].startswith("1.jpg: not an image")
    without_scripts = send("/", PAGE, b"words", models=["all-forged", "ela"])
    assert without_scripts.status_code == 200 and "Not an image" in without_scripts.text
    assert '"all-forged" selected' in without_scripts.text and '"ela" checked' in without_scripts.text
    assert send("/", PAGE).text.count('class="frame"') == 1


def test_an_answer_that_is_not_a_number_is_valid_json_and_no_verdict():
    answer = upload(create_app([Scripted()]).test_client(), jpeg_of("broken"))
    found = json.loads(answer.text, parse_constant=pytest.fail)["pages"][0]["models"]["scripted"]
    assert (found["verdict"], found["score"], found["heatmap"]) == ("cannot judge", None, None)


@pytest.mark.parametrize(
    ("content", "fields", "status", "cause"),
    [
        (PAGE[:900], {}, 422, "truncated"),
        (b"", {}, 422, "empty"),
        (b"words", {}, 422, "not an image"),
        (bytes(1_100_000), {}, 413, "larger than 1 MB"),
        (pdf(3), {}, 413, "more than 2 pages"),
        (encoded(np.zeros((1001, 1000), np.uint8), "PNG"), {}, 413, "megapixels"),
        (PAGE, {"models": "hf:someone/else"}, 400, "choose from: ela"),
        (PAGE, {"models": "diffnet"}, 400, "choose from: ela"),
        (PAGE, {"file": __file__}, 400, "form field `file`"),
    ],
    ids=range(9),
)
def test_a_refusal_names_its_cause(client, content, fields, status, cause):
    for path in ("/", "/api/predict"):
        answer = upload(client, content, path, **fields)
        assert (answer.status_code, answer.is_json) == (status, path != "/")
        assert cause.lower() in answer.text.lower() and (answer.is_json or HOSTILE not in answer.text)


def test_a_full_queue_gets_503_but_an_oversized_upload_still_413():
    detector, started, finish = zoo.load("ela"), threading.Event(), threading.Event()
    analyse = detector.analyse
    detector.analyse = lambda pages: started.set() or (finish.wait() and analyse(pages))
    app = create_app([detector], Limits(megabytes=1, queue=1))
    with ThreadPoolExecutor() as pool:
        first = pool.submit(upload, app.test_client())
        assert started.wait(30)
        second, oversized = upload(app.test_client()), upload(app.test_client(), bytes(1_100_000))
        finish.set()
    assert (second.status_code, second.headers["Retry-After"], oversized.status_code) == (503, "2", 413)
    assert first.result().status_code == upload(app.test_client()).status_code == 200


def test_only_this_machine_is_served_and_only_by_its_own_name(server):
    address, _ = server
    assert address.startswith("http://127.0.0.1:")
    assert post(address, PAGE, "a.jpg", Host="elsewhere.example")[0] == 400


def test_200_uploads_from_8_clients_give_no_500_and_leave_memory_flat(server):
    address, process = server
    contents = PAGE, PAGE[:900], bytes(1_200_000), b"words", pdf(2)

    def send(number):
        status, text = post(address + ("/", "/api/predict")[number % 2], contents[number % 5], HOSTILE)
        assert number % 2 or HOSTILE not in text
        return status

    def megabytes():
        return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * 4096 / 1e6

    with ThreadPoolExecutor(8) as clients:
        assert set(map(send, range(10))) == {200, 413, 422}
        list(clients.map(send, range(40)))
        settled, statuses = megabytes(), Counter(clients.map(send, range(200)))
    assert statuses[200] and statuses.keys() <= {200, 413, 422, 503}
    assert megabytes() < settled + 40
