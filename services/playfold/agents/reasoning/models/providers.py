"""One request to a model, through its provider's SDK."""

import os
import re
import warnings
from collections.abc import AsyncIterator, Sequence
from functools import lru_cache

import httpx2
from anthropic import AsyncAnthropic
from openai import AsyncOpenAI
from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import DeprecatedModelWarning, UnsupportedSettingWarning
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from playfold.agents.reasoning.config import model_problem
from playfold.agents.reasoning.models.credentials import Credentials, read_credentials
from playfold.agents.reasoning.models.failures import (
    MAX_REPLY_BYTES,
    ReplyTooLarge,
    finish_reason,
    incomplete,
    refusal,
)
from playfold.agents.reasoning.models.results import Tally, Usage
from playfold.platform.problems import Conflict

MAX_RETRIES = 2
"""The SDK retries after a 429, a 5xx or a lost connection, and honours `Retry-After`."""

_TIMEOUT = httpx2.Timeout(None, connect=10)
"""No read time-out: the call has its own deadline, and a retried request is paid for again."""
_OPENAI_OWN = re.compile(r"gpt-\d|o\d")

warnings.filterwarnings("once", category=DeprecatedModelWarning)
warnings.filterwarnings("once", category=UnsupportedSettingWarning)


class Providers:
    def __init__(self) -> None:
        self._http = httpx2.AsyncClient(
            timeout=_TIMEOUT,
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=32),
            # A redirect would take Anthropic's key header along, wherever it led.
            follow_redirects=False,
            event_hooks={"request": [_ask_uncompressed], "response": [_bound]},
        )
        self._model = lru_cache(maxsize=256)(self._connect)

    async def close(self) -> None:
        await self._http.aclose()

    async def request(
        self,
        model: str,
        messages: Sequence[ModelMessage],
        settings: ModelSettings,
        tally: Tally,
        tools: Sequence[ToolDefinition] = (),
    ) -> ModelResponse:
        """Gives a complete reply, or raises `Unavailable` or `Conflict` with no key in it."""
        if problem := model_problem(model):
            raise Conflict("unworkable", problem)
        provider, _, name = model.partition("/")
        credentials = read_credentials(provider, os.environ)
        try:
            response = await model_request(
                self._model(provider, name, credentials),
                messages,
                model_settings=settings,
                model_request_parameters=ModelRequestParameters(function_tools=list(tools)),
                instrument=False,
            )
        except Exception as error:
            # Whatever a server sends reaches the SDK's parsers, which raise all manner of things.
            failure = refusal(model, error, credentials)
        else:
            tally.usage += Usage(response.usage.input_tokens, response.usage.output_tokens, 1)
            limit = settings.get("max_tokens")
            tally.finish_reason = finish_reason(response, limit)
            if unfinished := incomplete(model, response, limit):
                raise unfinished
            return response
        # Raised outside the `except`, or it would carry the SDK's error, which may quote the key.
        raise failure

    def _connect(self, provider: str, name: str, credentials: Credentials) -> Model:
        if provider == "anthropic":
            anthropic = AsyncAnthropic(
                api_key=credentials.key,
                auth_token=credentials.token,
                base_url=credentials.base_url or "https://api.anthropic.com",
                http_client=self._http,
                timeout=_TIMEOUT,
                max_retries=MAX_RETRIES,
            )
            return AnthropicModel(name, provider=AnthropicProvider(anthropic_client=anthropic))
        openai = AsyncOpenAI(
            api_key=credentials.key or "unset",
            base_url=credentials.base_url or "https://api.openai.com/v1",
            http_client=self._http,
            timeout=_TIMEOUT,
            max_retries=MAX_RETRIES,
        )
        # OpenAI's models want the token limit under its new name, which not every server knows.
        renamed = not credentials.base_url or bool(_OPENAI_OWN.match(name))
        profile = OpenAIModelProfile(openai_chat_supports_max_completion_tokens=renamed)
        return OpenAIChatModel(name, provider=OpenAIProvider(openai_client=openai), profile=profile)


async def _ask_uncompressed(request: httpx2.Request) -> None:
    request.headers["accept-encoding"] = "identity"


async def _bound(response: httpx2.Response) -> None:
    if response.headers.get("content-encoding", "identity") != "identity":
        raise httpx2.DecodingError("A compressed reply has no bound on its size.")
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _Bounded(response.stream)


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            size += len(chunk)
            if size > MAX_REPLY_BYTES:
                raise ReplyTooLarge
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
