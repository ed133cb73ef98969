"""Judging each attempt at a call: its result, its error, or how long to wait before the next."""

import random
import time
from typing import Generic

import httpx

from playfold.client._calls import Call, T
from playfold.client._errors import NoReply, PlayfoldError, Refused, Unavailable, refusal

_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_PASSING = (502, 503, 504)
"""What a proxy says while the service behind it restarts."""
_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 2.0


class Again(Exception):
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class Attempts(Generic[T]):
    def __init__(self, call: Call[T], url: str, retry_for: float) -> None:
        self.call = call
        self._url = url
        self._deadline = time.monotonic() + retry_for
        self._backoff = _FIRST_PAUSE

    def judge(self, reply: httpx.Response | httpx.RequestError) -> T:
        """Raises `Again` if another attempt is safe, and would begin within the budget."""
        error: PlayfoldError
        asked = 0.0
        if isinstance(reply, httpx.RequestError):
            cause = str(reply) or type(reply).__name__
            if isinstance(reply, httpx.TimeoutException):
                cause = "no reply in time"
            error = NoReply(f"Cannot reach Playfold at {self._url} ({cause}).")
            again = self.call.repeatable or isinstance(reply, _NEVER_SENT)
        else:
            try:
                if reply.is_success or (reply.status_code == 304 and self.call.unless):
                    return self.call.read(reply)
                error = refusal(reply.json())
            except (ValueError, KeyError, TypeError):
                status = reply.status_code
                error = NoReply(f"{self._url} answered {status}, and not as Playfold does.")
            # A replica that is starting refuses before it writes anything.
            untouched = isinstance(error, Unavailable) and error.kind == "starting"
            passing = reply.status_code in ((503,) if isinstance(error, Refused) else _PASSING)
            again, asked = passing and (self.call.repeatable or untouched), _retry_after(reply)
            # A run that has ended may have cost money or had effects. Its caller decides.
            if isinstance(error, Refused) and "run_id" in error.raw and not self.call.anew:
                again = False
        # The jitter keeps callers that were refused together from coming back together.
        pause = asked + self._backoff * random.uniform(0.5, 1)
        if not again or time.monotonic() + pause > self._deadline:
            raise error
        # A refused run has had its one ending, so the next attempt is another run.
        if self.call.anew and isinstance(error, Unavailable) and error.kind != "kafka":
            self.call = self.call.anew()
        if not asked:
            self._backoff = min(2 * self._backoff, _LONGEST_PAUSE)
        raise Again(pause)


def _retry_after(reply: httpx.Response) -> float:
    seconds = reply.headers.get("Retry-After", "")
    return float(seconds) if seconds.isascii() and seconds.isdigit() else 0.0
