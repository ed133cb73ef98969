import asyncio
import time


def eventually(probe, condition=bool, seconds=60):
    """The probe's first value that meets the condition."""
    began = time.monotonic()
    while not condition(value := probe()):
        shown = getattr(value, "text", value)  # Of a reply, the body says most.
        waited = time.monotonic() - began
        assert waited < seconds, f"after {seconds} s it is still {shown!r}"
        # Probes take the processor from what they wait for, so a long wait makes fewer.
        time.sleep(min(0.25, 0.05 + waited / 20))
    return value


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.005)
