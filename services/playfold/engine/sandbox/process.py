"""Runs a Deno child with no permissions, and exchanges frames with its `frames.ts`."""

import asyncio
import contextlib
import os
import resource
import signal
import socket
import struct
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self

import deno  # type: ignore[import-untyped]
import platformdirs

from playfold.engine.sandbox.lifeline import LIFELINE
from playfold.platform.problems import Unavailable

START_TIMEOUT = 60.0

_LENGTH = struct.Struct("<I")
# About a tenth of a busy core. With less, an ordinary fold could run out of time.
_BACKGROUND_NICENESS = 10
_SOCKET_BUFFER = 4 << 20
_MIB = 1 << 20
# Four times V8's own, and half of what Linux and macOS give a main thread.
_DEEP_STACK_KIB = 4_000
# Having no permissions does not stop imports, nor a search for configuration files.
_CONFINED = ("--no-remote", "--no-npm", "--no-config", "--no-lock", "--no-prompt", "--deny-import")
# Waits for children to exit. The loop's default executor may be busy with blocking calls.
_REAPERS = ThreadPoolExecutor(2, "reaper")


class SandboxUnavailable(Unavailable):
    """Deno could not be started. The machine is at fault, not a user's code."""

    def __init__(self, detail: str) -> None:
        super().__init__("sandbox", detail)


class Exited(Exception):
    """The child ended while a reply was due."""

    def __init__(self, status: int, stderr: str) -> None:
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        super().__init__(f"Deno ended ({how}): {stderr.strip()}".removesuffix(": "))
        self.how = how
        self.stderr = stderr


class DenoProcess:
    """Takes one request at a time. It can't be used again once it has failed or been killed."""

    def __init__(self, child: "_Child", reader: asyncio.StreamReader, writer: asyncio.StreamWriter):
        self._child = child
        self._reader = reader
        self._writer = writer

    @classmethod
    async def start(
        cls,
        script: Path,
        *,
        heap_mib: int,
        memory_mib: int | None = None,
        deep_stack: bool = False,
        v8_flags: Sequence[str] = (),
        background: bool = False,
    ) -> Self:
        """Runs a script that calls `serve`, and waits until it has.

        `memory_mib` bounds how much it may grow from then on, in V8's heap or outside it, where
        the system can enforce that.
        """
        flags = [f"--max-old-space-size={heap_mib}", *v8_flags]
        if deep_stack:
            flags.append(f"--stack-size={_DEEP_STACK_KIB}")
        ours, theirs = socket.socketpair()
        try:
            with theirs:
                for end in (ours, theirs):
                    with contextlib.suppress(OSError):
                        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SOCKET_BUFFER)
                child = _Child(script, flags, theirs)
                if background:
                    child.lower_priority()
        except OSError as error:
            ours.close()
            raise SandboxUnavailable(f"Deno could not be started: {error}") from error
        try:
            process = cls(child, *await asyncio.open_connection(sock=ours, limit=_SOCKET_BUFFER))
        except BaseException:
            ours.close()
            child.kill()
            raise
        try:
            async with asyncio.timeout(START_TIMEOUT):
                await process.receive()
        except Exited as error:
            raise SandboxUnavailable(f"Deno could not run {script.name}. {error}") from error
        except TimeoutError as error:
            raise SandboxUnavailable(f"Deno did not start in {START_TIMEOUT:g} s") from error
        if memory_mib is not None:
            child.limit_growth(memory_mib * _MIB)
        return process

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def alive(self) -> bool:
        return not (self._writer.is_closing() or self._reader.at_eof())

    async def request(self, *parts: bytes) -> list[bytes]:
        """Sends a request, and returns the parts of the reply. Raises `Exited`.

        Cancelling kills the child, since its late reply would be taken for that of the next
        request. To set a time limit, put `asyncio.timeout` around this call.
        """
        if self.alive:
            pieces = [piece for part in parts for piece in (_LENGTH.pack(len(part)), part)]
            self._writer.write(b"".join([_LENGTH.pack(sum(map(len, pieces))), *pieces]))
        return await self.receive()

    def kill(self) -> None:
        """Ends the child without waiting for it."""
        if not self._writer.is_closing():
            self._writer.transport.abort()
        self._child.kill()

    async def close(self) -> None:
        """Ends the child and waits until it is gone."""
        self.kill()
        await self._child.ended()

    async def receive(self) -> list[bytes]:
        """Reads the next frame. A child may send progress frames before its reply."""
        try:
            (length,) = _LENGTH.unpack(await self._reader.readexactly(_LENGTH.size))
            return list(_split(await self._reader.readexactly(length)))
        except (asyncio.IncompleteReadError, OSError):
            self.kill()
            raise await self._child.ended() from None
        except BaseException:
            self.kill()
            raise


class _Child:
    """The operating system's side: starting, limiting and reaping."""

    def __init__(self, script: Path, v8_flags: Sequence[str], channel: socket.socket) -> None:
        command = [deno.find_deno_bin(), "run", *_CONFINED, f"--v8-flags={','.join(v8_flags)}"]
        environment = {
            "TZ": "UTC",
            "NO_COLOR": "1",
            "DENO_NO_UPDATE_CHECK": "1",
            "DENO_DIR": str(platformdirs.user_cache_path("playfold") / "deno"),
        }
        group = LIFELINE.hold()
        try:
            # Not the loop's own subprocesses: uvloop's can't join a process group.
            self._popen = subprocess.Popen(
                [*command, script],
                stdin=channel.fileno(),
                stdout=channel.fileno(),
                stderr=subprocess.PIPE,
                env=environment,
                cwd="/",
                process_group=group,
            )
        except BaseException:
            LIFELINE.release()
            raise
        self.pid = self._popen.pid
        self._reaped: asyncio.Future[Exited] | None = None

    def lower_priority(self) -> None:
        """This cannot be undone, since only root can raise a priority again."""
        with contextlib.suppress(OSError):
            nice = os.getpriority(os.PRIO_PROCESS, 0) + _BACKGROUND_NICENESS
            os.setpriority(os.PRIO_PROCESS, self.pid, nice)

    def limit_growth(self, growth: int) -> None:
        if sys.platform == "linux":
            # It may have died already, or be under a lower limit that is not ours to raise.
            with contextlib.suppress(OSError, ValueError):
                # The limit counts V8's untouched reservations too, which differ between machines.
                pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[5])
                size = pages * resource.getpagesize() + growth
                resource.prlimit(self.pid, resource.RLIMIT_CORE, (0, 0))
                resource.prlimit(self.pid, resource.RLIMIT_DATA, (size, size))

    def kill(self) -> asyncio.Future[Exited]:
        if self._reaped is None:
            self._popen.kill()
            self._reaped = asyncio.get_running_loop().run_in_executor(_REAPERS, self._reap)
        return self._reaped

    async def ended(self) -> Exited:
        return await asyncio.shield(self.kill())

    def _reap(self) -> Exited:
        try:
            _, stderr = self._popen.communicate()
        finally:
            LIFELINE.release()
        return Exited(self._popen.returncode, stderr.decode(errors="replace"))


def _split(frame: bytes) -> Iterator[bytes]:
    at = 0
    while at < len(frame):
        start = at + _LENGTH.size
        at = start + _LENGTH.unpack_from(frame, at)[0]
        yield frame[start:at]
