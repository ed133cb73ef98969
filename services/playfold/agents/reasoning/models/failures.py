"""Turns a provider's failure, or a reply that is cut off or filtered, into a problem."""

from pydantic_ai.exceptions import (
    ModelAuthenticationError,
    ModelConnectionError,
    ModelHTTPError,
    ModelNotFoundError,
    ModelQuotaExceededError,
    ModelRateLimitError,
    ModelRequestRejectedError,
    UserError,
)
from pydantic_ai.messages import FinishReason, ModelResponse

from playfold.agents.reasoning.models.credentials import Credentials
from playfold.platform.problems import Conflict, Problem, Unavailable, quoted

MAX_REPLY_BYTES = 4 << 20

_OTHER_WORDS_FOR_STOP = ("stop", "eos", "eos_token", "end_turn", "stop_sequence")
"""Compatible servers' finish reasons for a complete reply, which Pydantic AI may not recognise."""


class ReplyTooLarge(Exception):
    pass


def refusal(model: str, error: Exception, credentials: Credentials) -> Problem:
    status = f" (HTTP {error.status_code})" if isinstance(error, ModelHTTPError) else ""
    said = _provider_message(error, credentials)
    if _caused_by(error, ReplyTooLarge):
        return Unavailable("model", f"{model} sent more than {MAX_REPLY_BYTES:,} bytes.")
    match error:
        case ModelAuthenticationError():
            # The provider's message is left out, since it tends to quote a part of the key.
            detail = f"The provider of {model} refused the runner's key{status}."
        case ModelNotFoundError():
            detail = f"The provider does not have {model}, or its address is wrong{status}{said}."
        case ModelQuotaExceededError():
            detail = f"The account has no quota left for {model}{status}{said}."
        case ModelRateLimitError():
            detail = f"{model} is rate-limited{status}{said}."
        case ModelRequestRejectedError() | UserError():
            return Conflict("unworkable", f"{model} refused the request{status}{said}.")
        case ModelHTTPError():
            detail = f"{model} failed{status}{said}."
        case ModelConnectionError():
            detail = f"{model} could not be reached."
        case _:
            detail = (
                f"The reply of {model} could not be read ({type(error).__name__}). "
                "Check the provider's base address."
            )
    return Unavailable("model", detail)


def _provider_message(error: Exception, credentials: Credentials) -> str:
    body = str(error) if isinstance(error, UserError) else getattr(error, "body", None)
    for key in ("error", "message"):
        if isinstance(body, dict) and key in body:
            body = body[key]
    return f": {quoted(credentials.redacted(body), 300)}" if body and isinstance(body, str) else ""


def _caused_by(error: BaseException | None, kind: type[Exception]) -> bool:
    while error and not isinstance(error, kind):
        error = error.__cause__
    return error is not None


def finish_reason(response: ModelResponse, max_tokens: int | None) -> FinishReason:
    """Why the reply ended. A reason that is not known to mean a complete reply is `error`."""
    stopped = _as_sent(response).lower() in _OTHER_WORDS_FOR_STOP
    reason = response.finish_reason or ("stop" if stopped else "error")
    # Some compatible servers say `stop`, or nothing, when the limit ended the reply.
    return "length" if reason == "stop" and response.usage.output_tokens == max_tokens else reason


def incomplete(model: str, response: ModelResponse, max_tokens: int | None) -> Problem | None:
    """The refusal for a reply that is not complete. `max_tokens` is the limit that was sent."""
    match finish_reason(response, max_tokens):
        case "stop" | "tool_call":
            return None
        case "content_filter":
            return Conflict("unworkable", f"{model} declined to answer this prompt.")
        case "length":
            where = _limit_reached(response, max_tokens)
            return Conflict("unworkable", f"The reply of {model} was cut off {where}")
        case _:
            said = f", with the reason {quoted(sent)}" if (sent := _as_sent(response)) else ""
            return Unavailable("model", f"{model} stopped before the end of its reply{said}.")


def _limit_reached(response: ModelResponse, max_tokens: int | None) -> str:
    if _as_sent(response) == "model_context_window_exceeded":
        return "at the end of its context window. Shorten the prompt, or use a larger model."
    if max_tokens is None:
        return "at the model's own limit. Raise that on its server, or use a larger model."
    return (
        f"at the limit of {max_tokens:,} tokens, which includes any thinking. "
        "Raise `config.max_output_tokens`, or ask for less."
    )


def _as_sent(response: ModelResponse) -> str:
    return str((response.provider_details or {}).get("finish_reason", ""))
