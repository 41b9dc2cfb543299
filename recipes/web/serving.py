"""`serve`: the upload page and its JSON API."""

import ipaddress
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from typing import Any

from flask import Flask, request
from waitress.server import create_server
from werkzeug.exceptions import (
    BadRequest,
    HTTPException,
    RequestEntityTooLarge,
    ServiceUnavailable,
    UnprocessableEntity,
)

from ...datamodules.common.errors import FileError, UserError
from ...datamodules.common.markup import data_uri
from ...datamodules.common.progress import log
from ...datamodules.images.page import Page
from ...datamodules.images.reading import Document
from ...zoo import load
from ...zoo.detector import Detector
from ...zoo.prediction import Prediction
from ...zoo.weights.loading import load_shipped
from ...zoo.weights.naming import Models, name_models
from .evidence import describe_page, render

type Presenter[T] = Callable[[str, int, Page, dict[str, Prediction]], T]
"""Takes the file's name, a page's number, the page, and each model's prediction."""


@dataclass(frozen=True)
class Limits:
    megabytes: int = 50
    pages: int = 20
    megapixels: int = 200
    """Over all the pages of a file."""
    queue: int = 4
    """Uploads being judged or waiting for their turn."""


class _Judge:
    """All work runs on one thread: a network uses every core, and memory then stays in one pool."""

    def __init__(self, detectors: Mapping[str, Detector], limits: Limits) -> None:
        self.detectors, self.limits = detectors, limits
        self._worker, self._places = ThreadPoolExecutor(1), threading.Semaphore(limits.queue)

    def _pages(self, name: str, content: bytes) -> Iterator[tuple[int, Page]]:
        document, pixels = Document(name, content), 0
        if len(document) > self.limits.pages:
            raise RequestEntityTooLarge(f"{name} has more than {self.limits.pages} pages; split it")
        for number in range(1, len(document) + 1):
            page = document.page(number)
            if (pixels := pixels + page.shape[0] * page.shape[1]) > self.limits.megapixels * 10**6:
                raise RequestEntityTooLarge(f"{name} has more than {self.limits.megapixels} megapixels; split it")
            yield number, page

    def _run[T](self, name: str, content: bytes, models: Sequence[str], present: Presenter[T]) -> list[T]:
        try:
            return [
                present(name, number, page, {model: self.detectors[model].detect(page) for model in models})
                for number, page in self._pages(name, content)
            ]
        except FileError as error:
            raise UnprocessableEntity(f"{name}: {error.reason}") from error

    def _form(self) -> tuple[str, bytes, list[str]]:
        """The file's name is only ever shown, and a model's name only looked up among those loaded."""
        try:
            upload = request.files.get("file")
        except RequestEntityTooLarge as error:
            raise RequestEntityTooLarge(f"the upload is larger than {self.limits.megabytes} MB") from error
        if not upload:
            raise BadRequest("send an image or PDF as the form field `file`")
        models = list(dict.fromkeys(request.form.getlist("models"))) or list(self.detectors)
        if not set(models) <= set(self.detectors):
            raise BadRequest(f"unknown model; choose from: {', '.join(self.detectors)}")
        return upload.filename[:200], upload.read(), models  # type: ignore[index]

    def __call__[T](self, present: Presenter[T]) -> list[T]:
        """Judge the current request's upload."""
        if not self._places.acquire(blocking=False):
            raise ServiceUnavailable("the server is busy with other uploads; try again shortly", retry_after=2)
        try:
            name, content, models = self._form()
            return self._worker.submit(self._run, name, content, models, present).result()
        finally:
            self._places.release()


def _as_json(name: str, number: int, page: Page, predictions: dict[str, Prediction]) -> dict[str, Any]:
    def answer(found: Prediction) -> dict[str, Any]:
        return found.summary() | {"heatmap": (png := found.heatmap_png()) and data_uri(png, "image/png")}

    size = {"width": page.shape[1], "height": page.shape[0]}
    return {"image": name, "page": number, **size, "models": {m: answer(found) for m, found in predictions.items()}}


def create_app(models: Models = (), limits: Limits = Limits(), device: str | None = None) -> Flask:
    """A WSGI application with every model loaded. Without `models`, it has the shipped ones and `ela`."""
    named = name_models(models or {**load_shipped(device), "ela": "ela"})
    detectors = {name: model if isinstance(model, Detector) else load(model, device=device) for name, model in named}
    judge, purposes = _Judge(detectors, limits), {name: detector.purpose for name, detector in detectors.items()}
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = limits.megabytes * 10**6

    def page(chosen: Sequence[str] = (), **values: Any) -> str:
        return render("upload.html", purposes=purposes, limits=limits, chosen=chosen or list(detectors)[:1], **values)

    @app.get("/")
    def form() -> str:
        return page()

    @app.post("/")
    def show() -> str:
        pages = judge(lambda name, number, page, found: describe_page(f"{name}, page {number}", page, found))
        return page([finding.model for finding in pages[0].findings], pages=pages)

    @app.get("/api/models")
    def list_models() -> dict[str, Any]:
        listed = [{"name": n, "purpose": d.purpose, "threshold": d.card.threshold} for n, d in detectors.items()]
        return {"models": listed, "limits": asdict(limits)}

    @app.post("/api/predict")
    def predict() -> dict[str, Any]:
        return {"pages": judge(_as_json)}

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> Any:
        body = {"error": error.description} if request.path.startswith("/api/") else page(error=error.description)
        return body, error.code, [header for header in error.get_headers() if header[0] != "Content-Type"]

    @app.after_request
    def keep_private(response: Any) -> Any:
        response.headers.update({"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"})
        return response

    return app


def serve(
    models: Models = (),
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    max_mb: int = Limits.megabytes,
    queue: int = Limits.queue,
    device: str | None = None,
) -> None:
    """Serve until interrupted. There is no login, so another `host` opens the page to its whole network."""
    try:
        address = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError as error:
        raise UserError(f"--host '{host}' is not an IP address; try 127.0.0.1 or 0.0.0.0") from error
    if not 0 <= port < 2**16:
        raise UserError("--port must be from 0 to 65535")
    app = create_app(models, Limits(max_mb, queue=queue), device)
    shown = f"[{address}]" if address.version == 6 else str(address)
    if address.is_loopback:  # or a web site could reach the server by pointing its own name here
        app.config["TRUSTED_HOSTS"] = ["localhost", shown]
    try:
        # Spare threads answer 503 at once. Waitress's own size limit stops only what ours need not read.
        options: dict[str, Any] = {"threads": queue + 4, "max_request_body_size": 10 * max_mb * 10**6}
        server = create_server(app, listen=f"{shown}:{port}", **options)
    except (OSError, ValueError) as error:
        raise UserError(f"cannot listen on {shown}:{port} ({error}); choose another --port") from error
    log.info("Serving on http://%s:%s", shown, server.effective_port)  # type: ignore[union-attr]
    server.run()
