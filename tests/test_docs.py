"""The manual: its links lead somewhere, and its code runs, with training cut short."""

import re
import runpy
import shlex
from pathlib import Path

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest

import tfddpg.envs.builtin
from tests import settings_page
from tests.conformance.suite import BY_HAND
from tests.helpers import ROOT, train
from tfddpg.core.config_file import read_config
from tfddpg.experiments import jobs
from tfddpg.experiments.search_spaces import Space
from tfddpg.run import training

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
#: Set-up, servers, and the long jobs that have tests of their own.
NOT_RUN = r"pip |python3 -m venv|tensorboard |python (-m benchmarks|examples/)|.*(Lunar|CarRacing)"
#: Each of these pages takes half a minute or more.
SLOWEST = ["alphazero", "board-games", "maddpg", "mappo", "muzero", "qmix", "self-play", "teams"]
SHORTER = {
    r"--(episodes|trials|workers) \d+": r"--\1 2",
    r"ALE/Pong-v5 --minutes 60": "ALE/Pong-v5",
    r"--seeds 0-4": "--seeds 0-1",
    r"tfddpg tune \w+": r"\g<0> --fresh-seeds 1",
}
FILES = {
    "task.py": (
        "import gymnasium as gym\n"
        "class Fast(gym.Wrapper):\n"
        "    def step(self, action):\n"
        "        *rest, _ = self.env.step(action)\n"
        "        return *rest, {'speed': float(rest[0][1])}\n"
        "def make():\n"
        "    return Fast(gym.make('CartPole-v1'))\n"
    ),
    "game.py": "from mpe2.simple_adversary_v3 import parallel_env\n",
    "mine.yaml": "gamma: 0.9\n",
}


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", PAGES[page].read_text(), re.DOTALL | re.MULTILINE)


def taken_for_granted(page):
    """The names that a page's fragments use without making them."""
    if page == "ported.md":
        frame, seen = np.zeros((84, 84, 4), np.uint8), np.zeros((2, 24))
        solo = {"state": frame, "next_state": frame, "reward": 0.0, "done": False}
        team = {"obs": seen, "next_obs": seen, "rewards": [0.0, 0.0], "dones": [False, False]}
        return solo | team
    if page == "ppo.md":
        agent = train("CartPole-v1", "given", 1, "ppo", recurrent=True)
        return {"env": gym.make("CartPole-v1"), "agent": agent}
    if page == "teams.md":
        agent = train("TFSpread-v0", "given", 1, "mappo")
        return {"env": pettingzoo.make("parallel", "TFSpread-v0"), "agent": agent}
    if page == "safe-control.md":
        runpy.run_path(str(ROOT / "examples" / "house.py"), run_name="__main__")
    if page == "checkpoint-format.md":
        train("CartPole-v1", "runs/a", 1, "ppo", eval_every=1)
    return {}


@pytest.fixture
def brief_runs(monkeypatch):
    """One iteration each, and all in this process."""
    make_plan, short = training.make_plan, {"steps": 8, "eval_episodes": 2, "eval_max_steps": 50}

    def shortened(algorithm, env, eval_env, explicit, *rest):
        return make_plan(algorithm, env, eval_env, explicit | short, *rest)

    monkeypatch.setattr(training, "make_plan", shortened)
    monkeypatch.setattr(jobs, "core_count", lambda: 1)
    monkeypatch.setattr("builtins.input", lambda *_: "q")


@pytest.mark.extended
@pytest.mark.filterwarnings("ignore:.*calling 'step")
@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=BY_HAND if page.removesuffix(".md") in SLOWEST else ())
        for page in PAGES
        if page != "benchmarks.md" and blocks(page)
    ],
)
def test_the_code_on_a_page_runs(page, brief_runs, command, request):
    if page == "trackers.md":  # an open session would keep later runs in this test's folder
        import wandb

        request.addfinalizer(wandb.tensorboard.unpatch)
        request.addfinalizer(wandb.teardown)
    for name, text in FILES.items():
        Path(name).write_text(text)
    Path("examples").symlink_to(ROOT / "examples")
    names = taken_for_granted(page)
    for language, code in blocks(page):
        if language == "python":
            exec(code, names)
        elif language == "yaml":
            Path("space.yaml").write_text(code)
            assert Space(read_config("space.yaml"), tfddpg.PPOConfig()).distributions
        for line in code.replace("\\\n", " ").splitlines() if language == "sh" else ():
            line = re.sub(r".*python run_(\w+)\.py", r"tfddpg train \1", line)
            if re.match(NOT_RUN, line):
                continue
            for long, short in SHORTER.items():
                line = re.sub(long, short, line)
            program, *arguments = shlex.split(line, comments=True)
            status, _, errors = command(*arguments)
            assert program == "tfddpg" and status == 0, f"{line}\n{errors}"


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_a_file_and_a_heading(page):
    prose = re.sub(r"(?ms)^```.*?^```", "", PAGES[page].read_text())
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", prose):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", x).replace(" ", "-") for x in headings]


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)", PAGES["README.md"].read_text()))
    assert listed == PAGES.keys() - {"README.md"}


def test_the_settings_page_is_current():
    assert settings_page.PAGE.read_text() == settings_page.page(), "python -m tests.settings_page"
