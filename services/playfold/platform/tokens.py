"""The tokens that a service takes: those of a tokens file, or else the user's local token.

A tokens file holds hashes only: a token is shown once, when it is made.
"""

import fcntl
import hashlib
import logging
import os
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from playfold.client._local_token import LOCAL_TOKEN_PREFIX, local_token_path, read_local_token
from playfold.platform.access import ANONYMOUS, LOCAL_OWNER, Caller, Role
from playfold.platform.files import replacing
from playfold.platform.problems import CannotStart, Unauthenticated
from playfold.platform.text import decode_text

log = logging.getLogger(__name__)

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._@-]{0,63}\Z"
MAX_FILE_BYTES = 4 << 20
_RELOAD_SECONDS = 1.0


class BadTokensFile(CannotStart):
    """The message names the file and the cause."""


class _Entry(Struct, forbid_unknown_fields=True):
    name: Annotated[str, Meta(pattern=NAME_PATTERN)]
    # A token is 256 random bits, so there is nothing for a slow hash to protect.
    sha256: Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]
    roles: list[Role]
    playbooks: list[str] | None


class _File(Struct, forbid_unknown_fields=True):
    format: Literal[1]
    tokens: list[_Entry]


class Tokens:
    """A service's view of the file. It follows changes, so a revocation needs no restart."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._content = _read(path)
        self._callers = _callers(_parse(path, self._content))
        self._checked = time.monotonic()
        self._complaint = ""

    def caller(self, token: str | None) -> Caller:
        # A client that was given no token sends the local one to any loopback address.
        if token is None or token.startswith(LOCAL_TOKEN_PREFIX):
            raise Unauthenticated(
                "This service takes only the tokens in its tokens file. "
                "Send one as `Authorization: Bearer …`, or set PLAYFOLD_TOKEN."
            )
        if time.monotonic() - self._checked > _RELOAD_SECONDS:
            self._reload()
        if caller := self._callers.get(hashlib.sha256(token.encode()).hexdigest()):
            return caller
        raise Unauthenticated("The token is not known. It may have been revoked.")

    def _reload(self) -> None:
        self._checked = time.monotonic()
        try:
            if (content := _read(self._path)) != self._content:
                self._callers, self._content = _callers(_parse(self._path, content)), content
                log.info("Read %d tokens from %s", len(self._callers), self._path)
            self._complaint = ""
        except BadTokensFile as error:
            if self._complaint != str(error):
                log.error("%s The tokens last read stay in use.", error)
            self._complaint = str(error)


class LocalToken:
    """Takes the place of `Tokens` in a service that has no tokens file."""

    def caller(self, token: str | None) -> Caller:
        if token is None:
            return ANONYMOUS
        # Read each time, so that a token that was replaced stops working at once.
        if (local := read_local_token()) and secrets.compare_digest(token.encode(), local.encode()):
            return LOCAL_OWNER
        # A client sends its user's local token unasked, even to another user's service or through
        # a tunnel. That must leave it no worse off than sending none.
        if token.startswith(LOCAL_TOKEN_PREFIX):
            return ANONYMOUS
        raise Unauthenticated(
            "The token is not known. This service has no tokens file, so it takes only the local "
            "token. Unset PLAYFOLD_TOKEN, or send the request without a token."
        )


def ensure_local_token() -> str:
    """The user's local token. A missing or damaged one, or one open to others, is made anew."""
    try:
        path = local_token_path()
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with _locked(path.parent):
            token = read_local_token()
            if token is None or path.stat().st_mode & 0o077:
                token = LOCAL_TOKEN_PREFIX + secrets.token_urlsafe(32)
                path.unlink(missing_ok=True)  # Or the new file would get the old one's mode.
                _replace(path, f"{token}\n".encode())
            return token
    except (OSError, RuntimeError) as error:
        raise CannotStart(
            f"Cannot keep the local token: {error}. Set XDG_STATE_HOME to a folder of your own, "
            "or use a tokens file."
        ) from None


def add_token(path: Path, name: str, roles: Sequence[Role], playbooks: Sequence[str]) -> str:
    token = f"pf_{secrets.token_urlsafe(32)}"
    digest = hashlib.sha256(token.encode()).hexdigest()
    with _editing(path) as entries:
        if any(entry.name == name for entry in entries):
            raise BadTokensFile(f"{path} already has a token named {name!r}.")
        entries.append(_Entry(name, digest, sorted(set(roles)), sorted(set(playbooks)) or None))
    return token


def revoke_token(path: Path, name: str) -> None:
    with _editing(path) as entries:
        if all(entry.name != name for entry in entries):
            raise BadTokensFile(f"{path} has no token named {name!r}.")
        entries[:] = [entry for entry in entries if entry.name != name]


def list_tokens(path: Path) -> list[Caller]:
    return list(_callers(_parse(path, _read(path))).values())


@contextmanager
def _editing(path: Path) -> Iterator[list[_Entry]]:
    """One editor at a time, and a reader sees the old file or the new, never part of one."""
    path = path.resolve()
    try:
        with _locked(path.parent):
            file = _parse(path, _read(path)) if path.exists() else _File(1, [])
            yield file.tokens
            _replace(path, msgspec.json.format(msgspec.json.encode(file)) + b"\n")
    except OSError as error:
        raise BadTokensFile(f"Cannot write the tokens file {path}: {error.strerror}.") from None


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _replace(path: Path, content: bytes) -> None:
    """A new file has the mode 0600, and one that exists keeps its own."""
    with replacing(path) as new:
        new.write(content)
        if path.exists():
            old = path.stat()
            os.fchmod(new.fileno(), old.st_mode)
            if os.geteuid() == 0:  # The services must still be able to read it after sudo.
                os.fchown(new.fileno(), old.st_uid, old.st_gid)


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise BadTokensFile(f"Cannot read the tokens file {path}: {error.strerror}.") from None
    if len(content) > MAX_FILE_BYTES:
        raise BadTokensFile(f"The tokens file {path} is larger than {MAX_FILE_BYTES:,} bytes.")
    return content


def _parse(path: Path, content: bytes) -> _File:
    try:
        text = decode_text(content)
        return msgspec.json.decode(text, type=_File) if text.strip() else _File(1, [])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise BadTokensFile(f"The tokens file {path} is not valid: {error}.") from None


def _callers(file: _File) -> dict[str, Caller]:
    return {
        entry.sha256: Caller(
            entry.name,
            frozenset(entry.roles),
            None if entry.playbooks is None else frozenset(entry.playbooks),
        )
        for entry in file.tokens
    }
