"""CSV logs as plants export them, and Minari's as other programs write them."""

from datetime import datetime, timedelta
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfddpg
from tfddpg import InputError
from tfddpg.envs.adapters.instance import spec_of
from tfddpg.run.datasets.opening import open_dataset
from tfddpg.testing.probes import Walk

#: Half a year of gaps would show if a day were taken for a month.
TIMES = [datetime(2026, 3, 1, 22) + timedelta(hours=n) for n in (0, 1, 2, 3, 7, 8, 9)]
STRETCHES = [[0, 1, 2, 3], [4, 5, 6]]
QUICK = {"progress": False, "eval_every": 0, "net_arch": [4], "train_freq": 1}


def read(header, rows, spec=None, kind=tfddpg.TD3BCConfig, **columns):
    Path("log.csv").write_text("\n".join([header, *rows]), "utf-8")
    return open_dataset("log.csv", spec, kind(dataset_columns=columns))


def seen(log, key=""):
    return [episode.observation[key].ravel().tolist() for episode in log.episodes()]


@given(
    st.sampled_from(
        [
            *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S+01:00", "%d.%m.%Y %H:%M", "%d/%m/%y %H:%M"),
            *("%m/%d/%Y %I:%M %p", "%d-%b-%Y %H:%M:%S.000", "%Y/%m/%d %H:%M", "%d %B %Y %H:%M"),
            *("%d.%m.%Y;%H:%M", None),
        ]
    ),
    st.one_of(st.just([*range(7)]), st.just([*range(7)][::-1]), st.permutations(range(7))),
)
def test_times_give_the_order_and_the_gaps(form, order):
    stamps = [x.strftime(form) if form else int(x.timestamp()) for x in TIMES]
    name = "Timestamp (s)" if not form else "Datum;Uhrzeit" if ";" in form else "Zeit"
    rows = [f"{stamps[n]};{n};0,{n};1" for n in order]
    assert seen(read(f"{name};observation[0];action[0];reward", rows)) == STRETCHES


def test_times_that_recur_never_join_rows_that_do_not_follow():
    header = "time,observation[0],action[0],reward"
    rows = [f"{time},{n},0.{n},1" for n, time in enumerate([1, 2, 3, 2, 3, 4])]
    assert seen(read(header, rows)) == seen(read(header, rows[::-1])) == [[0, 1, 2], [3, 4, 5]]
    assert seen(read(header, [*rows[:2], *rows[1:3]])) == [[0, 1], [1, 2]]
    plants = [f"{n // 2},{n},0.{n},1,{'ab'[n % 2]}" for n in range(6)]
    with pytest.raises(InputError, match=r"same time in lines 2 and 3.*dataset_columns.episode"):
        read(f"{header},site", plants)
    assert seen(read(f"{header},site", plants, episode="site")) == [[0, 2, 4], [1, 3, 5]]


@pytest.mark.parametrize(
    ("names", "flags", "ends"),
    [
        ("done", ["1", "1"], [True, True]),
        ("Terminals,Timeouts", ["1,0", "0,1"], [True, False]),
        ("done,truncated", ["1,0", "1,1"], [True, False]),
        ("done,terminated", ["1,1", "1,0"], [True, False]),
        ("dones,terminated,truncated", ["1,1,0", "1,0,1"], [True, False]),
    ],
)
def test_the_usual_names_of_endings(names, flags, ends):
    none = flags[0].replace("1", "0")
    rows = [
        f"{n},0.{n},1,{flag}" for n, flag in enumerate([none, flags[0], none, flags[1], none, none])
    ]
    log = read(f"obs_0,actions_0,rewards,{names}", rows)
    assert [x.terminated for x in log.episodes()] == [*ends, False]
    assert [own[0] for own in seen(log)] == [0, 2, 4]


def test_shuffled_transitions_keep_their_own_outcomes():
    rows = [f"{n},0.{n},1,{n + 1}" for n in (4, 0, 1, 7)]
    log = read("observation[0],action[0],reward,next_observation[0]", rows)
    assert seen(log) == [[4, 5], [0, 1, 2], [7, 8]] and log.steps == 4


PLANT = "Timestamp,Room [°C],Mode,Flow (l/s),Valve [%],Saving"
ROWS = [f"{time},{20 + n},auto,{n},{10 * n},1" for n, time in enumerate(TIMES[:4])]


def test_named_sensors_with_units_and_all_that_is_left_out_is_said(capsys):
    log = read(PLANT, [",°C,,l/s,%,EUR", *ROWS], action="valve", reward="Saving")
    assert seen(log, "Room") == [[20, 21, 22, 23]] and seen(log, "Flow") == [[0, 1, 2, 3]]
    assert str(log.spec.solo.action) == "Box([0], [30], (), float32)"
    said = capsys.readouterr().err
    assert all(x in said for x in ["line 2", "columns Mode are not used", "Flow, Room", "last row"])


def test_columns_fit_a_space_by_its_keys_or_by_the_users_order():
    box = gym.spaces.Box(0, 99, (1,))
    env = Walk()
    env.observation_space, env.action_space = gym.spaces.Dict(Room=box, Flow=box), box
    named = {"action": "Valve [%]", "reward": "Saving"}
    assert seen(read(PLANT, ROWS, spec_of(env), **named), "Flow") == [[0, 1, 2, 3]]
    swapped = read(PLANT, ROWS, spec_of(env), observation={"Room": "Flow", "Flow": "Room"}, **named)
    assert seen(swapped, "Room") == [[0, 1, 2, 3]]
    env.observation_space = gym.spaces.Box(0, 99, (2,))
    assert seen(read(PLANT, ROWS, spec_of(env), observation="Flow,Room", **named))[0][:2] == [0, 20]
    for columns, message in [
        ({}, "is known to be the observation"),
        ({"observation": "Room"}, "needs 2 names, but has 1"),
        ({"observation": "Room,Flwo"}, "names 'Flwo', but its columns are"),
    ]:
        with pytest.raises(InputError, match=message):
            read(PLANT, ROWS, spec_of(env), **named, **columns)


def test_cloning_takes_every_row():
    rows = [f"{n // 2},{n},{n % 2}" for n in range(6)]
    log = read("episode,observation[0],action", rows, kind=tfddpg.BCConfig)
    assert [x.action[""].tolist() for x in log.episodes()] == [[0, 1]] * 3


def test_two_logs_get_two_folders_and_a_change_is_noticed(capsys):
    def run(place, steps=1):
        return tfddpg.train("bc", dataset=f"{place}/log.csv", steps=steps, config=QUICK).dir

    for place in "ab":
        Path(place).mkdir()
        Path(place, "log.csv").write_text("observation[0],action[0]\n0,0\n1,1\n")
    first, second = run("a"), run("b")
    assert first.name == "log-seed0" != second.name and (run("a", 2), run("b", 2)) == (
        first,
        second,
    )
    assert "has changed" not in capsys.readouterr().err
    Path("b/log.csv").write_text("observation[0],action[0]\n0,0\n1,2\n")
    assert run("b", 3) == second and "b/log.csv has changed" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore")
def test_a_minari_episode_ends_at_each_of_its_flags(monkeypatch, tmp_path):
    import minari
    from minari.data_collector import EpisodeBuffer

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    steps = np.arange(6)
    episode = EpisodeBuffer(
        observations=np.float32(np.arange(7)[:, None]),
        actions=np.zeros((6, 1), np.float32),
        rewards=steps,
        terminations=steps == 1,
        truncations=steps == 3,
    )
    spaces = {"observation_space": gym.spaces.Box(0, 9, (1,)), "action_space": Walk().action_space}
    stored = minari.create_dataset_from_buffers("flags-v0", [episode], **spaces)
    log = open_dataset(stored, None, tfddpg.TD3BCConfig())
    assert seen(log) == [[0, 1, 2], [2, 3, 4], [4, 5, 6]]
    assert [x.terminated for x in log.episodes()] == [True, False, False]


class Odd(Walk):
    def __init__(self):
        self.observation_space = gym.spaces.Dict(
            {
                "arm/x": Walk().action_space,
                "arm": gym.spaces.Dict({0: gym.spaces.Discrete(3, dtype=np.int8)}),
            }
        )
        self.action_space = gym.spaces.Box(0, 5, (1,), np.int16)

    def reset(self, **_):
        return {"arm/x": np.float32([0.5]), "arm": {0: 2}}, {}

    def step(self, action):
        return self.reset()[0], 1.0, True, False, {}


def test_what_record_writes_is_read_in_the_units_of_a_run():
    tfddpg.record("random", "odd", Odd, episodes=2)
    episode, _ = open_dataset("odd", spec_of(Odd()), tfddpg.BCConfig()).episodes()
    assert {k: x[0].item() for k, x in episode.observation.items()} == {"arm.0": 2, "arm/x": 0.5}
    for name, config in {
        "plain": {},
        "wrapped": {"wrappers": "NormalizeObservation"},
        "held": {"action_repeat": 2},
    }.items():
        tfddpg.record("random", name, Walk, episodes=2, config=config)
    plain, wrapped = (open_dataset(x, None, tfddpg.BCConfig()) for x in ("plain", "wrapped"))
    assert np.concatenate(seen(plain)) == pytest.approx(np.concatenate(seen(wrapped)))
    with pytest.raises(InputError, match="Set action_repeat=2"):
        open_dataset("held", None, tfddpg.BCConfig())


def test_an_algorithm_without_a_replay_says_what_to_do_with_a_log():
    with pytest.raises(InputError, match=r"cannot learn from a log.*--init-from"):
        tfddpg.train("ppo", Walk, dataset="log.csv")


@pytest.mark.parametrize("cell", ["n/a", "", "#DIV/0!", "101,325.0", "101 325", "21 °C"])
@pytest.mark.parametrize("row", [0, 2])
def test_a_sensor_with_a_bad_cell_is_refused_and_never_dropped(cell, row):
    rows = [f"{n};{cell if n == row else n};0.{n};1;;Shift {n}" for n in range(4)]
    header = "Level;Pressure;action;reward;Comment;Crew"
    with pytest.raises(InputError, match=f"line {row + 2}, column Pressure.*ignore"):
        read(header, rows)
    assert list(read(header, rows, ignore="Pressure").spec.solo.observation.parts) == ["Level"]


@pytest.mark.parametrize(
    ("name", "form"),
    [("time_s", None), ("unix_time", None), ("Timestamp", "%Y%m%d%H%M"), ("Clock", "%H:%M")],
)
@pytest.mark.parametrize("order", [1, -1])
def test_more_ways_to_write_the_time(name, form, order):
    stamps = [x.strftime(form) if form else int(x.timestamp()) for x in TIMES]
    rows = [f"{stamp};{n};0,{n};1" for n, stamp in enumerate(stamps)]
    assert seen(read(f"{name};observation[0];action[0];reward", rows[::order])) == STRETCHES


@pytest.mark.parametrize("form", ["%b %d, %Y", "%y-%m-%d", "%Y%m%d"])
def test_daily_rows_go_on_over_the_end_of_a_month(form):
    days = [(datetime(2026, 3, 28) + timedelta(n)).strftime(form) for n in range(7)]
    rows = [f"{day};{n};0,{n};1" for n, day in enumerate(days)]
    assert seen(read("Date;observation[0];action[0];reward", rows[::-1])) == [[*range(7)]]


def test_a_gap_in_time_counts_beside_steps_and_sensors_keep_awkward_names():
    rows = [f"{time},{n},{n},0.{n},1,12,{n % 2}" for n, time in enumerate(TIMES)]
    log = read("When,step,level [1],action,reward,Terminal (V),Residence time", rows)
    assert seen(log, "level") == STRETCHES
    assert list(log.spec.solo.observation.parts) == ["Residence time", "Terminal", "level"]


def test_headers_match_the_keys_of_a_dict_in_any_case_and_a_stray_reading_has_its_line():
    env, box = Walk(), gym.spaces.Box(0, 9, (1,))
    env.observation_space = gym.spaces.Dict({"level": box, "T": box, "t": box})
    rows = [f"{n},1,2,0.{n},1" for n in range(3)]
    log = read("Level [m],t,T,action,reward", rows, spec_of(env))
    assert (seen(log, "level"), seen(log, "T")) == ([[0, 1, 2]], [[2, 2, 2]])
    with pytest.raises(InputError, match=r"line 5, observation.level holds -9999"):
        read("Level [m],t,T,action,reward", [*rows, "-9999,1,2,0,1"], spec_of(env))
