"""The fuzzer's targets, without Atheris."""

import importlib
from random import Random

import pytest

from tests.fuzz.inputs import TARGETS
from tests.fuzz.mutations import with_one_part_changed


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_passes_on_its_seeds_and_its_reader_accepts_most_of_them(name):
    target = importlib.import_module(f"tests.fuzz.{name}")
    accepted = list(map(target.run, target.seeds()))
    assert sum(accepted) > len(accepted) / 2


@pytest.mark.parametrize("name", TARGETS)
def test_a_mutation_of_one_part_often_gets_past_the_syntax(name):
    target, random = importlib.import_module(f"tests.fuzz.{name}"), Random(1)
    changed = [with_one_part_changed(seed, random) for seed in target.seeds()]
    accepted = list(map(target.run, filter(None, changed)))
    assert sum(accepted) > len(accepted) / 10
