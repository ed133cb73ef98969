"""An application that answers probes and scrapes, and words every refusal as a problem."""

from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from playfold.platform.access import TAKE_URL_TOKEN, URL_TOKEN
from playfold.platform.http.exposition import exposition
from playfold.platform.http.middleware import ON_METRICS_PORT, LocalOnly
from playfold.platform.http.operations import RunTokens, authenticate
from playfold.platform.http.replies import ERRORS, refuse
from playfold.platform.metrics import BUILD, READY, Collect
from playfold.platform.problems import Forbidden, Unavailable
from playfold.platform.tokens import LocalToken, Tokens


def create_app(
    service: str,
    not_ready: Callable[[], str | None],
    collectors: Sequence[Collect],
    peers: Sequence[str],
) -> FastAPI:
    """`not_ready` gives the reason why the service is not ready, or None while it is."""
    app = FastAPI(
        title=f"Playfold {service}",
        version=version("playfold"),
        openapi_url="/openapi.json" if service in ("gateway", "query") else None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.tokens = None  # `guard` sets them, in a service that has more than probes.
    BUILD.info({"version": app.version})
    READY.set_function(lambda: not_ready() is None)

    @app.get("/healthz", include_in_schema=False)
    async def healthz() -> Response:
        return Response("ok\n", media_type="text/plain")

    @app.get("/readyz", include_in_schema=False)
    async def readyz() -> Response:
        if reason := not_ready():
            raise Unavailable("starting", f"This {service} is not ready. {reason}")
        return Response("ready\n", media_type="text/plain")

    @app.get("/metrics", include_in_schema=False)
    async def metrics(request: Request) -> Response:
        if app.state.tokens is not None and ON_METRICS_PORT not in request.scope:
            await _authorize_scrape(request)
        page = await exposition(service, collectors, peers)
        return Response(page, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    for kind in ERRORS:
        app.add_exception_handler(kind, refuse)
    return app


async def _authorize_scrape(request: Request) -> None:
    caller = await authenticate(request)
    caller.authorize("get_metrics", None)
    if caller.playbooks is not None:
        raise Forbidden(
            f"Metrics name every playbook, and the token {caller.name!r} is only for some. "
            "Use a reader's token for all of them, or serve metrics apart with --metrics-port."
        )


def guard(app: FastAPI, tokens: Tokens | LocalToken, run_tokens: RunTokens | None = None) -> None:
    """Call once the operations are added."""
    app.state.tokens, app.state.run_tokens = tokens, run_tokens
    if isinstance(tokens, LocalToken):
        app.add_middleware(LocalOnly)
        return
    describe = app.openapi

    def with_tokens() -> dict[str, Any]:
        document = describe()
        schemes = {"token": {"type": "http", "scheme": "bearer"}}
        for methods in document["paths"].values():
            for operation in methods.values():
                if operation["operationId"] in TAKE_URL_TOKEN:
                    schemes["token_in_url"] = {"type": "apiKey", "in": "query", "name": URL_TOKEN}
                    operation["security"] = [{"token": []}, {"token_in_url": []}]
        document["components"]["securitySchemes"] = schemes
        return document | {"security": [{"token": []}]}

    app.openapi = with_tokens  # type: ignore[method-assign]
