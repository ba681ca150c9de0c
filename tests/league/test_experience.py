"""What a learner is given, on rollouts that are written out by hand."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import made
from tests.team_probes import Blind
from tfddpg import SelfPlayConfig
from tfddpg.core.records import Trajectory
from tfddpg.league.experience import PlayerExperience

(ROLE,) = SelfPlayConfig(symmetric=True).lineup(made(Blind).spec).roles


def rollout(rows, start=0, stop=None):
    """A row has who acts, the rewards, who acts next, who is alive then, and how the step ends."""

    def flags(column):
        return np.array([[[name in row[column] for name in "ab"]] for row in rows])

    ends = np.array([[row[4]] for row in rows])
    time = np.arange(len(rows))[:, None, None] + np.zeros((1, 2), int)
    first = np.r_[[[True]], ends[:-1] != ""]
    seats = np.broadcast_to([0, 1], time.shape)
    whole = (
        {"role0/time": time, "acting": flags(0)},
        {"role0/time": time, "seat": seats},
        {"role0/time": time + 1, "acting": flags(2), "alive": flags(3)},
        {"": np.array([[row[1]] for row in rows], np.float32)},
        *(first, ends == "end", ends == "limit", first | True),
    )
    cut = slice(start, stop)
    return Trajectory(
        *({n: a[cut] for n, a in x.items()} if type(x) is dict else x[cut] for x in whole)
    )


def steps_of(rows, turns, cuts=()):
    """For each player: (from, to, reward, how it ends, first), across a restore at each cut."""
    found, state = [[], []], None
    for start, stop in zip([0, *cuts], [*cuts, None], strict=True):
        experience, steps = PlayerExperience(ROLE, 1, turns, 0.5), rollout(rows, start, stop)
        if state:
            experience.restore(state)
        for seat, own in enumerate(experience.split(steps, steps.reward[""], 2)):
            assert not own.valid[:, 1 - seat].any() and (np.diff(1 * own.valid, axis=0) <= 0).all()
            assert (own.record["time"] == own.observation["time"]).all()
            ending = np.where(own.terminated, "end", np.where(own.truncated, "limit", ""))
            facts = (
                own.observation["time"],
                own.next_observation["time"],
                own.reward["agent"][..., 0],
            )
            found[seat] += zip(
                *(x[own.valid].tolist() for x in (*facts, ending, own.first)), strict=True
            )
        state = experience.state()
    return found


cuts = st.sets(st.integers(1, 5)).map(sorted)


@given(cuts)
def test_in_turns_a_move_earns_all_until_the_next_and_the_loser_pays_for_its_last(cuts):
    rows = [
        ("a", (1, 0), "b", "ab", ""),
        ("b", (2, 4), "b", "ab", ""),  # and it moves again
        ("b", (0, 8), "a", "ab", ""),
        ("a", (16, -16), "", "", "end"),
        ("a", (1, 1), "b", "ab", ""),
        ("b", (2, 2), "a", "ab", "limit"),  # only the next mover sees where this led
    ]
    assert steps_of(rows, True, cuts) == [
        [(0, 3, 3, "", True), (3, 4, 16, "end", False), (4, 6, 3, "limit", True)],
        [(1, 2, 4, "", True), (2, 4, -8, "end", False)],
    ]


@given(cuts)
def test_the_dead_get_later_rewards_discounted_and_only_the_living_bootstrap(cuts):
    rows = [
        ("ab", (1, 1), "b", "b", ""),
        ("b", (2, 2), "b", "b", ""),
        ("b", (8, 8), "", "b", "limit"),
        ("ab", (1, 1), "ab", "ab", ""),
        ("ab", (1, 1), "a", "ab", ""),  # b's own time is up
        ("a", (5, 5), "", "", "end"),
    ]
    dead, living = steps_of(rows, False, cuts)
    assert dead[:2] == [(0, 3, 1 + 2 / 2 + 8 / 4, "end", True), (3, 4, 1, "", True)]
    assert living[2:] == [(2, 3, 8, "limit", False), (3, 4, 1, "", True), (4, 5, 1, "limit", False)]
