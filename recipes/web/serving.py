"""`serve`: the upload page and its JSON API."""

import ipaddress
import secrets
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from flask import Flask, request
from waitress.server import create_server
from werkzeug.datastructures import FileStorage
from werkzeug.exceptions import BadRequest, HTTPException, RequestEntityTooLarge

from ...datamodules.common.errors import UserError
from ...datamodules.common.markup import data_uri
from ...datamodules.common.progress import log
from ...datamodules.images.page import Page
from ...zoo.detector import Detector
from ...zoo.prediction import Prediction
from ...zoo.weights.loading import load_shipped
from ...zoo.weights.naming import Models
from ..judging import as_json, load_models
from .evidence import FileEvidence, PageEvidence, about, render
from .uploads import Limits, Queue

_AUTO, _LIMITS = "auto", Limits()


def _uploads(limits: Limits) -> list[FileStorage]:
    try:
        uploads = list(filter(None, request.files.getlist("file")))
    except RequestEntityTooLarge as error:
        raise RequestEntityTooLarge(f"the upload is larger than {limits.megabytes} MB") from error
    if not uploads:
        raise BadRequest("send an image or PDF as the form field `file`")
    return uploads


def _chosen(detectors: Mapping[str, Detector]) -> dict[str, Detector]:
    """A model's name is only looked up among those loaded."""
    names = request.form.getlist("models")
    if not set(names) <= set(detectors):
        raise BadRequest(f"unknown model; choose from: {', '.join(detectors)}")
    return {name: detectors[name] for name in names}


def _page_json(name: str, number: int, of: int, page: Page, found: dict[str, Prediction]) -> dict[str, Any]:
    answers = {
        model: as_json(one) | {"heatmap": (png := one.heatmap_png()) and data_uri(png, "image/png")}
        for model, one in found.items()
    }
    return {"image": name, "page": number, "width": page.shape[1], "height": page.shape[0], "models": answers}


def _page_evidence(name: str, number: int, of: int, page: Page, found: dict[str, Prediction]) -> PageEvidence:
    return PageEvidence.describe(name, number, of, page, found).with_pictures(page, found)


def create_app(models: Models = (), limits: Limits = _LIMITS, device: str | None = None) -> Flask:
    """A WSGI application with every model loaded. Without `models`, it has `auto`, the shipped ones and `ela`."""
    if models:
        detectors = load_models(models, device)
    else:
        detectors = load_models([_AUTO], device) | load_shipped(device) | load_models(["ela"], device)
    default = _AUTO if _AUTO in detectors else next(iter(detectors))
    queue, described = Queue(limits), about(detectors)
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = limits.megabytes * 10**6

    def form(files: Any = (), error: str | None = None) -> str:
        fits = (request.content_length or 0) <= app.config["MAX_CONTENT_LENGTH"]
        chosen = [name for name in request.form.getlist("models") if name in detectors] if fits else []
        # The browser puts the answers to several requests on one page, so their ids must differ.
        values = {"files": files, "error": error, "chosen": chosen or [default], "key": secrets.token_hex(4)}
        return render("upload.html", about=described, limits=limits, unanswered=FileEvidence("", error=""), **values)

    app.get("/")(form)

    @app.post("/")
    def show() -> tuple[str, int]:
        outcomes = queue.judge(_uploads(limits), _chosen(detectors) or {default: detectors[default]}, _page_evidence)
        files = [
            FileEvidence(one.name, one.pages, one.refusal.description if one.refusal else None) for one in outcomes
        ]
        return form(files), min(outcome.refusal.code or 400 if outcome.refusal else 200 for outcome in outcomes)

    @app.get("/api/models")
    def list_models() -> dict[str, Any]:
        listed = [
            {"name": n, "purpose": described[n]["purpose"], "threshold": d.card.threshold} for n, d in detectors.items()
        ]
        return {"models": listed, "limits": asdict(limits)}

    @app.post("/api/predict")
    def predict() -> Any:
        outcomes = queue.judge(_uploads(limits), _chosen(detectors) or detectors, _page_json)
        for name, _, refusal in outcomes:
            if refusal:
                return {"error": f"{name}: {refusal.description}"}, refusal.code
        return {"pages": [page for outcome in outcomes for page in outcome.pages]}

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> Any:
        body: Any
        if request.path.startswith("/api/"):
            body = {"error": error.description}
        elif request.endpoint == show.__name__:
            body = form(error=error.description)
        else:
            body = render("lost.html", error=error, home=f"{request.script_root}/")
        return body, error.code, [header for header in error.get_headers() if header[0] != "Content-Type"]

    @app.after_request
    def keep_private(response: Any) -> Any:
        # Under no-store a browser forgets a page, and Back would ask to send the file again.
        caching = "no-store" if response.is_json else "private, no-cache"
        response.headers.update({"Cache-Control": caching, "X-Content-Type-Options": "nosniff"})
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
