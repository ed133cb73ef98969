"""What the two clients share: their options, and how an operation becomes a method."""

import inspect
import os
import re
from collections.abc import Callable
from functools import cached_property
from typing import Any, Generic, TypeVar

import httpx

from playfold.client._calls import EVENT_STREAM, Call
from playfold.client._local_token import is_loopback, read_local_token

DEFAULT_URL = "http://127.0.0.1:8080"
_CONNECT_SECONDS = 5.0
_SILENT_SECONDS = 45.0
"""A stream that has missed three keep-alives counts as broken."""

H = TypeVar("H", httpx.Client, httpx.AsyncClient)
F = TypeVar("F", bound=Callable[..., Any])


class Base(Generic[H]):
    _http_type: type[H]

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        timeout: float = 120,
        retry_for: float = 30,
    ) -> None:
        """`url` and `token` default to `PLAYFOLD_URL` and `PLAYFOLD_TOKEN`.

        With neither token, a loopback address is sent your local token. An empty one sends none.

        `timeout` is the seconds that one attempt waits for its reply. No attempt begins more than
        `retry_for` seconds after a call's first, so 0 turns retries off.
        """
        if not (timeout > 0 and retry_for >= 0):
            raise ValueError("timeout must be more than 0 seconds, and retry_for at least 0.")
        address = _address(url or os.environ.get("PLAYFOLD_URL") or DEFAULT_URL)
        self._url = str(address).rstrip("/")
        self._retry_for = retry_for
        on_loopback = is_loopback(address.host)
        self._uses_local_token = (
            on_loopback and token is None and "PLAYFOLD_TOKEN" not in os.environ
        )
        headers = _authorization(token)

        def new_pool(**options: Any) -> H:
            return self._http_type(
                base_url=address,
                headers=headers,
                timeout=httpx.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS)),
                # A proxy that the environment names cannot reach this machine's loopback, and
                # neither a proxy nor the target of a redirect may be sent the local token.
                trust_env=not on_loopback,
                follow_redirects=False,
                **options,
            )

        self._new_pool: Callable[..., H] = new_pool
        self._http: H = new_pool()
        self._pools: list[H] = [self._http]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._url!r})"

    @cached_property
    def _streaming(self) -> H:
        """Streams have their own pool, or they could take every connection from other calls."""
        self._pools.append(pool := self._new_pool(limits=httpx.Limits(max_connections=None)))
        return pool

    def _request(self, call: Call[Any]) -> httpx.Request:
        headers = {"Content-Type": "application/json"} if call.body else {}
        # Read each time, since the gateway that makes it may start after this client does.
        if self._uses_local_token and (token := read_local_token()):
            headers["Authorization"] = f"Bearer {token}"
        if call.if_none_match:
            headers["If-None-Match"] = call.if_none_match
        timeout = httpx.Timeout(self._http.timeout)
        timeout.read = (timeout.read or 0) + call.wait
        if call.stream:
            headers["Accept"], timeout.read = EVENT_STREAM, _SILENT_SECONDS
        if call.last_event_id is not None:
            headers["Last-Event-ID"] = str(call.last_event_id)
        return self._http.build_request(
            call.method, call.target, content=call.body, headers=headers, timeout=timeout
        )


def described_as(operation: Callable[..., Any], method: F) -> F:
    """Gives a method its operation's name, docstring and signature, for `help` and for mocks."""
    method.__name__ = method.__qualname__ = operation.__name__
    method.__doc__ = operation.__doc__
    own = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
    parameters = inspect.signature(operation).parameters.values()
    method.__dict__["__signature__"] = inspect.Signature([own, *parameters])
    return method


def _address(url: str) -> httpx.URL:
    if "@" in url:
        raise ValueError("The URL must not hold credentials. Give a token instead.")
    try:
        address = httpx.URL(url if "://" in url else f"http://{url}")
        address.host.encode("idna")  # As the resolver will, on every request.
    except (httpx.InvalidURL, ValueError) as error:
        raise ValueError(f"Cannot use the URL {url!r}: {error}.") from None
    if address.scheme not in ("http", "https") or not address.host or address.query:
        raise ValueError(f"Cannot use the URL {url!r}: give http or https, a host, and no query.")
    if not 0 <= (address.port or 0) <= 65535:
        raise ValueError(f"Cannot use the URL {url!r}: there is no such port.")
    return address


def _authorization(token: str | None) -> dict[str, str]:
    name = "PLAYFOLD_TOKEN" if token is None else "The token"
    token = (os.environ.get("PLAYFOLD_TOKEN", "") if token is None else token).strip()
    # Checked here, because the HTTP library would quote a bad header in its error.
    if not re.fullmatch(r"[!-~]*", token):
        raise ValueError(f"{name} holds a space, a control or a character outside ASCII.")
    return {"Authorization": f"Bearer {token}"} if token else {}
