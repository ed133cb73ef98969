"""The real programs that read the deployment files."""

import os
import shutil
import subprocess

import pytest

from tests.paths import CHECKOUT

DEPLOY = CHECKOUT / "deploy"


def program(name):
    found = shutil.which(name, path=CHECKOUT / ".venv/tools/bin") or shutil.which(name)
    if found is None:
        pytest.skip(f"{name} is missing: .ci/tools installs it")
    return found


def output_of(name, *arguments, env=None):
    done = subprocess.run(
        [program(name), *map(str, arguments)],
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
