"""Fuzzes the target that the first argument names. The other arguments are libFuzzer's."""

import importlib
import sys
from random import Random

import atheris

from tests.fuzz.mutations import with_one_part_changed


def mutate(data, max_size, seed):
    random = Random(seed)
    changed = random.random() < 0.6 and with_one_part_changed(data, random)
    return changed[:max_size] if changed else atheris.Mutate(data, max_size)


if __name__ == "__main__":
    with atheris.instrument_imports(include=["playfold"]):
        target = importlib.import_module(f"tests.fuzz.{sys.argv.pop(1)}")

    def test_one_input(data):
        target.run(data)

    atheris.Setup(sys.argv, test_one_input, custom_mutator=mutate)
    atheris.Fuzz()
