"""What a release offered is still there, and is called in the same way."""

import inspect
import json
import pkgutil

import pytest

import tfddpg
from tests import released
from tests.helpers import ROOT
from tests.probes import Walk
from tfddpg.cli.main import cli

RELEASES = [json.loads(path.read_text()) for path in sorted(ROOT.glob("tests/stored/released-*"))]
PORTED = ("SB3AlgorithmBaseConfig", "SB3PPOConfig", "SB3SACConfig", "MAPPOBaseConfig")
#: Defaults that now allow more, and still allow what the released one did.
WIDENED = {"tfddpg:export": {"batch_size": "None"}}
#: Settings whose upgrade step is in CHANGELOG.md.
REMOVED = {"bounded_loops"}


def each(section):
    return [pytest.param(*x, id=x[0]) for release in RELEASES for x in release[section].items()]


def assert_takes(function, old):
    """Old parameters keep their place, name and default, and new ones may be left out."""
    new = released.parameters(function)
    in_order = [p for p in old if p[1] not in ("KEYWORD_ONLY", "VAR_KEYWORD")]
    assert new[: len(in_order)] == in_order
    assert [p for p in old if p not in new] == []
    assert [p for p in new if p not in old and p[2] is None and "VAR" not in p[1]] == []


@pytest.mark.parametrize(("name", "old"), each("names"))
def test_a_released_name_keeps_its_signatures_and_settings(name, old):
    thing = pkgutil.resolve_name(name)
    assert not name.startswith("tfddpg:") or name.removeprefix("tfddpg:") in tfddpg.__all__
    if "parameters" in old:
        wanted = [[n, kind, WIDENED.get(name, {}).get(n, x)] for n, kind, x in old["parameters"]]
        assert_takes(thing.__init__ if inspect.isclass(thing) else thing, wanted)
    for member, parameters in old.get("members", {}).items():
        assert hasattr(thing, member)
        if parameters is not None:
            assert_takes(getattr(thing, member), parameters)
    if "settings" in old:
        settings = released.describe(thing)["settings"]
        assert old["settings"].keys() - REMOVED <= settings.keys()
        assert thing.__name__ not in PORTED or settings == old["settings"]


@pytest.mark.parametrize(("name", "old"), each("commands"))
def test_a_released_command_keeps_its_flags(name, old):
    new = released.flags(cli.commands[name])
    assert set(old["flags"]) <= set(new["flags"])
    assert (new["arguments"], new["required"]) == (old["arguments"], old["required"])


def test_what_train_gives_and_what_it_calls_back_with_keep_their_form():
    seen, config = [], {"eval_episodes": 1, "progress": False, "net_arch": [4]}
    agent = tfddpg.train("ddpg", Walk, steps=14, dir="run", config=config, callback=seen.append)
    time_step, _, metrics, evaluation, same = seen[-1]
    assert (time_step, same, evaluation.mean_return) == (14, agent, evaluation.returns[0])
    assert "steps_per_second" in metrics and evaluation.lengths == [evaluation.mean_length]
    assert {e._fields for p in seen for e in p.episodes} == {("time_step", "reward", "length")}
    assert (agent.algorithm, agent.time_step, agent.dir.name) == ("ddpg", 14, "run")
    parameters = inspect.signature(agent.predict).parameters.values()
    assert [each.name for each in parameters if each.kind is not each.KEYWORD_ONLY] == [
        *("observation", "state", "episode_start", "deterministic", "action_masks")
    ]
