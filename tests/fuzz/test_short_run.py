"""The first cases of `make fuzz`."""

import random

import pytest

from tests.fuzz.damage import damaged
from tests.fuzz.targets import TARGETS

CASES = {"reports": 5, "envelopes": 60, "windows": 60}


@pytest.mark.parametrize("name", TARGETS)
def test_damage_is_read_or_refused_and_sound_input_is_read(name, tmp_path):
    target, path = TARGETS[name], tmp_path / "input"
    sound = target.samples()
    for case in range(CASES.get(name, 150)):
        chance = random.Random(f"1 {case + 1}")
        path.write_bytes(damaged(chance, sound))
        target.survives(path, chance)
    path.write_bytes(sound[0])
    target.read(path, chance)
