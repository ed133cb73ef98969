"""The Kafka keys of a run's records. No I/O.

- An own key, `<playbook>/#<hash>/<unique>`, belongs to one record, so compaction removes that
  record only after a tombstone. It has a hash of the run's id, which may be what is to be erased.
- A shared key, `<playbook>/<run id>`, belongs to all of a run's records. It is the only kind that
  older releases read, so it is still written to a topic that is never compacted.
"""

import hashlib
import re
import secrets
from typing import NamedTuple

_SHARED = re.compile(rb"([a-z][a-z0-9-]*)/([A-Za-z0-9][A-Za-z0-9._:~-]{0,127})")
_OWN = re.compile(rb"([a-z][a-z0-9-]*)/#([0-9a-f]{32})/[0-9a-z]+")


class RunKey(NamedTuple):
    """The run that a record belongs to."""

    playbook: str
    hash: bytes

    def own_key(self) -> str:
        return with_unique_end(self._prefix)

    @property
    def erased_key(self) -> str:
        """The key of the run's `Erased` record."""
        return f"{self._prefix}/erased"

    @property
    def _prefix(self) -> str:
        return f"{self.playbook}/#{self.hash.hex()}"


def shared_key(playbook: str, run_id: str) -> str:
    return f"{playbook}/{run_id}"


def with_unique_end(key: str) -> str:
    return f"{key}/{secrets.token_hex(8)}"


def run_hash(playbook: str, run_id: str) -> bytes:
    return hashlib.blake2b(shared_key(playbook, run_id).encode(), digest_size=16).digest()


def read_key(key: bytes | None) -> RunKey | None:
    """None for a key that is not a run's, such as `@bot/…`."""
    if own := _OWN.fullmatch(key or b""):
        return RunKey(own[1].decode(), bytes.fromhex(own[2].decode()))
    if shared := _SHARED.fullmatch(key or b""):
        playbook = shared[1].decode()
        return RunKey(playbook, run_hash(playbook, shared[2].decode()))
    return None


def is_shared(key: bytes) -> bool:
    return _SHARED.fullmatch(key) is not None
