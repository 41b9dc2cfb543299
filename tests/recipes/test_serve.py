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
from werkzeug.datastructures import FileStorage
from werkzeug.test import encode_multipart

from forgeryzoo import zoo
from forgeryzoo.recipes import create_app
from forgeryzoo.recipes.web.serving import Limits
from forgeryzoo.zoo.docdet import DocDet
from helpers import COMMAND, HOSTILE, browser_page, encoded, needs_browser, picture, put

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
    DocDet(**DocDet.test_options).save(docdet := tmp_path_factory.mktemp("models") / "docdet")
    command = COMMAND, "serve", "--port=0", "--max-mb=1", "--models", "diffnet", "ela", docdet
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
    assert page["models"]["ela"] == json.loads(json.dumps(expected.summary()))
    assert [(p["page"], len(p["models"])) for p in upload(client, pdf(2)).json["pages"]] == [(1, 2), (2, 2)]
    assert [model["name"] for model in client.get("/api/models").json["models"]] == ["ela", "all-forged"]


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
        assert cause in answer.text and (answer.is_json or HOSTILE not in answer.text)


def test_a_full_queue_gets_503():
    detector, started, finish = zoo.load("ela"), threading.Event(), threading.Event()
    analyse = detector.analyse
    detector.analyse = lambda pages: started.set() or (finish.wait() and analyse(pages))
    app = create_app([detector], Limits(queue=1))
    with ThreadPoolExecutor() as pool:
        first = pool.submit(upload, app.test_client())
        assert started.wait(30)
        second = upload(app.test_client())
        finish.set()
    assert (second.status_code, second.headers["Retry-After"]) == (503, "2")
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


@needs_browser
@pytest.mark.parametrize("width", [1280, 375])
def test_from_upload_to_overlay_in_a_browser(server, width):
    with browser_page(width, server[0]) as page:
        page.set_input_files("[type=file]", {"name": HOSTILE, "mimeType": "image/jpeg", "buffer": PAGE})
        page.check("[value=docdet]")
        page.get_by_role("button", name="Check").click()
        assert page.locator("h2").text_content() == f"{HOSTILE}, page 1"
        assert [text.split()[0] for text in page.locator("h3").all_text_contents()] == ["diffnet", "docdet"]
        assert {"max", "q95"} < set(page.locator("article").last.locator("th").all_text_contents())
        layer = page.locator(".stage img").first
        fitted = layer.bounding_box()["width"]
        page.get_by_label("Zoom").fill("3")
        page.get_by_label("Opacity").fill("0.2")
        assert layer.bounding_box()["width"] == pytest.approx(3 * fitted, rel=0.06)
        assert layer.evaluate("layer => getComputedStyle(layer).opacity") == "0.2"
