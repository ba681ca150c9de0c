"""`tfddpg explain`, and what a report opens with."""

import base64
import re
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from pettingzoo import ParallelEnv

import tfddpg
from tests.experiments.test_report import HOSTILE, logged
from tests.helpers import train
from tfddpg.experiments.explain.episodes import Episode, Subject
from tfddpg.experiments.explain.sensitivity import Sensitivity, signals
from tfddpg.experiments.report.latex import as_latex


class Follow(gym.Env):
    """It pays for copying the second of three sensors."""

    observation_space, action_space = gym.spaces.Box(-1, 1, (3,)), gym.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen, self.t = np.float32(self.np_random.uniform(-1, 1, 3)), 0
        return self.seen, {}

    def step(self, action):
        error, self.t = abs(action[0] - self.seen[1]), self.t + 1
        self.seen = np.float32(self.np_random.uniform(-1, 1, 3))
        return self.seen, -error, self.t == 20, False, {"error": error}


def pictures_in(page):
    found = re.findall(r'src="data:image/svg\+xml;base64,([^"]*)"', page)
    return [base64.b64decode(text).decode() for text in found]


def test_the_sensor_that_matters_is_found_and_names_stay_text():
    names = {"observation_names": [HOSTILE, r"$\bad{$", "_noise"], "action_names": ["<b>"]}
    agent = train(Follow, "run", 1500, gamma=0.0, log_info="error", **names)
    explained = tfddpg.explain("run", env=Follow, baseline="random", episodes=10)
    (first, shares), *others = explained.importance.items()
    # Two uniform numbers lie a third of their range apart.
    assert first == r"$\bad{$" and shares["<b>"] == pytest.approx(1 / 3, abs=0.06)
    assert all(own["<b>"] < 0.04 for _, own in others)
    page = explained.page.read_text()
    assert explained.page == Path("run-1500.html") and "against random" in page
    assert "<img src=x" not in page and "<b>" not in page and len(pictures_in(page)) == 2 + 3
    with pytest.raises(tfddpg.InputError, match="exists"):
        tfddpg.explain("run", env=Follow)

    seen = np.float32(np.random.default_rng(0).uniform(-1, 1, (50, 3)))
    group, episode = agent.policy.spec.solo, Episode({"": seen}, {}, {}, np.zeros(50), None)
    subject, actions = Subject.named(agent.policy.spec, None), signals("action", group.action, ())
    sensitivity = Sensitivity(agent.policy, subject, [episode], actions)
    values, taken = sensitivity.response(signals("observation", group.observation, ())[1])
    seen[:, 1] = values[2]
    assert taken[2] == pytest.approx(agent.predict(seen)[0], abs=1e-6)


class Followers(ParallelEnv):
    """Each is paid for copying a sensor of its own. The third leaves early."""

    metadata, possible_agents = {}, ["a", "b", "c"]
    sensors, copied = {"a": 3, "b": 3, "c": 2}, {"a": 0, "b": 2, "c": 1}

    def observation_space(self, agent):
        return gym.spaces.Box(-1, 1, (self.sensors[agent],))

    def action_space(self, agent):
        return Follow.action_space

    def look(self):
        self.seen = {a: np.float32(self.rng.uniform(-1, 1, self.sensors[a])) for a in self.agents}
        return self.seen

    def reset(self, seed=None, options=None):
        self.rng, self.agents, self.t = np.random.default_rng(seed), list("abc"), 0
        return self.look(), {a: {} for a in self.agents}

    def step(self, actions):
        paid = {a: -abs(actions[a][0] - self.seen[a][self.copied[a]]) for a in self.agents}
        self.t += 1
        ended, seen = {a: self.t == (15 if a == "c" else 20) for a in paid}, self.look()
        self.agents = [a for a in paid if not ended[a]]
        return seen, paid, ended, dict.fromkeys(paid, False), {a: {} for a in paid}


@pytest.mark.extended
def test_each_agent_of_a_team_is_explained_by_its_own_sensors():
    own = {"gamma": 0.0, "central_critic": False, "share_policy": False, "preset": "none"}
    train(Followers, "run", 2000, "maddpg", **own)
    for agent, copied in Followers.copied.items():
        explained = tfddpg.explain("run", f"{agent}.html", Followers, agent=agent, episodes=10)
        (first, shares), *others = explained.importance.items()
        assert first == f"observation[{copied}]" and len(others) == Followers.sensors[agent] - 1
        assert shares["action[0]"] == pytest.approx(1 / 3, abs=0.08)
        assert f"{agent} of MADDPG" in explained.page.read_text()
    with pytest.raises(tfddpg.InputError, match="should be one of a, b"):
        tfddpg.explain("run", env=Followers, agent="d")


def test_a_report_opens_with_the_baseline_and_the_limits_and_draws_no_single_dot():
    for seed, cost in enumerate([0.5, 3.0]):
        points = {
            "eval/mean_return": 9 + seed,
            "eval_total/cost": cost,
            "eval_worst/cost": 2 * cost,
        }
        points |= {"baseline/return": 7, "baseline/lead": 2 + seed, "baseline/share_won": 1}
        points["baseline/lead_from"] = seed - 0.5
        logged(f"runs/{seed}", {100: points}, seed, cost_limit=1, baseline="a/rule.py:rule")
    written = tfddpg.report("runs", "page.html")
    assert [row["verdict"] for row in written.tables["verdicts"]] == [
        "ppo has a final evaluation return of 9.5.",
        "ppo leads rule.py:rule by 2.5, and is clearly ahead in 1 of 2 runs.",
        "ppo BREAKS the limit of 1 on cost in 1 of 2 runs.",
    ]
    (row,) = written.tables["measures"]
    assert (row["mean total"], row["highest"], row["seeds within"]) == (1.75, 6, 1)
    page = Path("page.html").read_text()
    assert page.index("BREAKS") < page.index("<nav>") < page.index("<table>")
    assert not pictures_in(page) and "95% from" not in page


def test_groups_that_span_tasks_get_normalised_scores_figures_and_latex():
    scores = {"small": ([0, 1, 2], [2, 3, 4]), "large": ([100, 300, 500], [100, 200, 300])}
    for task, by_group in scores.items():
        for group, own in zip("ab", by_group, strict=True):
            for seed, score in enumerate(own):
                points = {step: {"eval/mean_return": score} for step in (10, 20)}
                logged(f"{group}/{task}{seed}", points, seed, task)
    groups = {"$a_1": "a", "b": "b"}
    written = tfddpg.report([], "page.html", groups=groups, latex="tex", figures="figures")
    # As quarters, a has 0, 1, 2 and 0, 2, 4, and b has 2, 3, 4 and 0, 1, 2.
    found = {row["group"]: row["interquartile mean"] for row in written.tables["aggregate"]}
    assert found == {"b": 2 / 4, "$a_1": 1.25 / 4}
    assert Path("page.html").read_text().count("too few seeds to tell a real") == 1
    assert r"\$a\_1 & $2$ & $6$" in Path("tex/aggregate.tex").read_text()
    assert [x.read_bytes()[:4] for x in Path("figures").iterdir()] == [b"%PDF"] * 5


def test_text_stays_text_in_latex():
    lines = as_latex([{"a%": "[x]\\input{y}~&", "empty": None, "n": -12_345}]).splitlines()
    assert lines[0] == r"\begin{tabular}{lr}" and lines[2] == r"a\% & n \\"
    assert lines[4] == r"{[}x]\textbackslash{}input\{y\}\textasciitilde{}\& & $-12{,}345$ \\"
