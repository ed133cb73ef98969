"""Reads a provider's address and key from the environment variables that its SDK documents."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from playfold.platform.problems import Unavailable


@dataclass(frozen=True, slots=True)
class Credentials:
    base_url: str | None = field(repr=False)
    key: str | None = field(repr=False)
    token: str | None = field(repr=False)
    """A bearer token, which Anthropic takes in place of a key."""

    def redacted(self, text: str) -> str:
        password = urlsplit(self.base_url or "").password
        for secret in filter(None, (self.key, self.token, password)):
            text = text.replace(secret, "[redacted]")
        return text


def read_credentials(provider: str, environment: Mapping[str, str]) -> Credentials:
    """Raises `Unavailable`, naming a variable and never its value."""

    def variable(suffix: str) -> str | None:
        name = f"{provider.upper()}_{suffix}"
        # A secret that was mounted from a file often ends in a line feed.
        value = environment.get(name, "").strip()
        if not (value.isascii() and value.isprintable()):
            raise Unavailable("model", f"The runner's {name} holds more than printable ASCII.")
        return value or None

    base_url, key = variable("BASE_URL"), variable("API_KEY")
    token = variable("AUTH_TOKEN") if provider == "anthropic" and not key else None
    if base_url and not _is_address(base_url):
        detail = f"The runner's {provider.upper()}_BASE_URL is not an http or https address."
        raise Unavailable("model", detail)
    # A server of one's own may well need no key.
    if not (key or token or (provider == "openai" and base_url)):
        other = ", or OPENAI_BASE_URL for a compatible server" if provider == "openai" else ""
        raise Unavailable(
            "model",
            f"The provider {provider} is not set up. "
            f"Give the runner {provider.upper()}_API_KEY{other}.",
        )
    return Credentials(base_url, key, token)


def _is_address(text: str) -> bool:
    try:
        parts = urlsplit(text)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
