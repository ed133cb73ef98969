"""Runs each target under Atheris, in processes of its own. `make fuzz` calls this."""

import argparse
import hashlib
import importlib
import subprocess
import sys

from tests.fuzz.inputs import TARGETS
from tests.fuzz.mutations import TOKENS
from tests.paths import CHECKOUT

FOLDER = CHECKOUT / ".fuzz"
MAX_INPUT_BYTES = 8192
ROUND_SECONDS = 60
"""Each round gets a new process. Atheris 3.0 never frees the result of a comparison that it traces,
and numpy's results are arrays, so one process would pass the limit on memory within minutes."""


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"any of {', '.join(TARGETS)}; by default all")
    parser.add_argument("--seconds", type=positive, default=600, help="for each target")
    parser.add_argument("--input-seconds", type=positive, default=10, help="longer is a hang")
    parser.add_argument("--megabytes", type=positive, default=1024, help="of resident memory")
    parser.add_argument("--replay", metavar="FILE", help="run only this input of the one target")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"{min(unknown)} is not one of {', '.join(TARGETS)}")
    if options.replay and len(options.targets) != 1:
        parser.error("--replay needs exactly one target")

    passed = {name: fuzz(name, options) for name in options.targets or TARGETS}
    for name, fine in passed.items():
        print(f"{name}: {'no fault found' if fine else f'FAILED; see above, and {FOLDER / name}'}")
    return 0 if all(passed.values()) else 1


def positive(text):
    """To libFuzzer, 0 means no limit."""
    if int(text) <= 0:
        raise ValueError(text)
    return int(text)


def fuzz(name, options):
    folder = FOLDER / name
    (corpus := folder / "corpus").mkdir(parents=True, exist_ok=True)
    for seed in importlib.import_module(f"tests.fuzz.{name}").seeds():
        (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    escaped = ("".join(f"\\x{byte:02x}" for byte in token) for token in TOKENS)
    (folder / "dictionary").write_text("".join(f'"{token}"\n' for token in escaped))
    flags = {
        "timeout": options.input_seconds,
        "rss_limit_mb": options.megabytes,
        "max_len": MAX_INPUT_BYTES,
        "len_control": 0,
        "dict": folder / "dictionary",
        "artifact_prefix": f"{folder}/",
        "print_final_stats": 1,
    }
    command = [sys.executable, "-m", "tests.fuzz.instrumented", name, options.replay or corpus]
    command += (f"-{flag}={value}" for flag, value in flags.items())
    seconds = ROUND_SECONDS if options.replay else options.seconds
    rounds = (min(left, ROUND_SECONDS) for left in range(seconds, 0, -ROUND_SECONDS))
    return all(
        subprocess.run([*command, f"-max_total_time={length}"], cwd=CHECKOUT).returncode == 0
        for length in rounds
    )


if __name__ == "__main__":
    sys.exit(main())
