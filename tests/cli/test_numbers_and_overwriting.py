from pathlib import Path

import click
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfddpg
from tests.helpers import curves, differences
from tests.probes import Walk
from tfddpg import InputError
from tfddpg.cli.main import _Whole, cli
from tfddpg.experiments import jobs
from tfddpg.experiments.seeds import read_seeds
from tfddpg.storage.run_folder import RunFolder


@given(st.integers(1000, 10**20), st.sampled_from(",.' \u202f"))
def test_a_whole_number_is_read_exactly_and_questioned_if_its_digits_are_grouped(number, mark):
    for text in (str(number), f"{number:_}", f"{number}.0", f"{number}e0"):
        assert _Whole().convert(text, None, None) == number
    with pytest.raises(click.BadParameter, match=f"If you mean {number},"):
        _Whole().convert(f"{number:,}".replace(",", mark), None, None)


@pytest.mark.parametrize("text", ["1.5", "1,5", "true", "nan", "inf", "1e999999", "1e-3", ""])
def test_what_is_no_whole_number_is_refused(text):
    with pytest.raises(click.BadParameter, match="not a whole number"):
        _Whole().convert(text, None, None)


def test_every_whole_number_flag_is_read_that_way(command):
    options = [option for each in cli.commands.values() for option in each.params]
    assert [o.name for o in options if isinstance(o.type, click.types.IntParamType)] == []
    status, _, errors = command("train", "ppo", "--steps", "1.000")
    assert status == 2 and "If you mean 1000" in errors
    assert read_seeds("100,200") == [100, 200] and read_seeds("001,002") == [1, 2]
    with pytest.raises(InputError, match="one number or several"):
        read_seeds("1,024")


@pytest.mark.extended
def test_overwrite_starts_the_named_seeds_again_and_leaves_the_others(command, monkeypatch):
    monkeypatch.setattr(jobs, "core_count", lambda: 1)
    start = "train", "ddpg", "--dir", "runs [a]", "--eval-every=0", "--set", "train_freq=1"
    assert command(*start, "--seeds", "0-1", "--steps", 8)[0] == 0
    assert command(*start, "--seeds", "1", "--steps", 4, "--overwrite")[0] == 0
    assert [list(RunFolder(f"runs [a]/seed{n}").checkpoints()) for n in (0, 1)] == [[8], [4]]
    status, _, errors = command(*start, "--seeds", "0-1", "--env", "CartPole-v1", "--overwrite")
    assert status == 2 and "give it again with --seeds 1." in errors
    assert list(RunFolder("runs [a]/seed0").checkpoints()) == [8]


def test_an_environment_that_fails_at_its_first_step_costs_no_run():
    class OldGym(Walk):
        def step(self, action):
            return super().step(action)[:4]

    def files():
        return {path: path.read_bytes() for path in Path("run").rglob("*.*") if path.is_file()}

    config = {"progress": False, "eval_episodes": 1, "eval_every": 10, "net_arch": [4]}
    tfddpg.train("a2c", Walk, steps=20, dir="run", config=config)
    before = files()
    with pytest.raises(tfddpg.RunError, match="4 values"):
        tfddpg.train("a2c", OldGym, dir="run", config=config, overwrite=True)
    assert files() == before
    for folder in "run", "fresh":
        tfddpg.train("a2c", Walk, steps=40, seed=1, dir=folder, config=config, overwrite=True)
    assert not differences("run", "fresh") and curves("run")["reward"] == curves("fresh")["reward"]
