"""Trains each task over several seeds through the command line, and prints the table of returns.

Each run is scored by its last checkpoint on 100 episodes that it has never seen. Runs are kept
under --dir, so an interrupted benchmark resumes; delete that folder to measure anew.
"""

import argparse
import sys
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import gymnasium

import tfddpg.envs.builtin  # noqa: F401
from benchmarks.harness.results import report
from benchmarks.harness.seeds import FRESH, each_seed, spread
from tfddpg.core.seeding import episode_seed

EPISODES = 100
#: Pendulum seen only through its own 500x500 drawing, for which there is no preset.
CAMERA = (
    "--env Pendulum-v1 --steps 7000 --set env_kwargs.render_mode=rgb_array "
    "--set wrappers=AddRenderObservation --set action_repeat=2 --set frame_stack=3"
)
RAW_UNITS = "--env benchmarks/tasks/raw_pendulum.py:make"


class Task(NamedTuple):
    """The arguments of `tfddpg train`, and how many seeds to run."""

    arguments: str
    env: str
    seeds: int = 3
    scoring: str = ""  # further arguments of `tfddpg eval`


TASKS = {
    "ddpg-pendulum": Task("ddpg", "Pendulum-v1", seeds=5),
    "ddpg-mountaincar": Task("ddpg --env MountainCarContinuous-v0", "MountainCarContinuous-v0"),
    "ddpg-pixels": Task("ddpg --env PixelReach-v0", "PixelReach-v0"),
    **{
        f"{name}-camera": Task(f"{name} {CAMERA}", "Pendulum-v1", seeds=1)
        for name in ("ddpg", "td3", "sac")
    },
    **{
        f"{name}-units": Task(
            f"{name} {RAW_UNITS} --steps {steps}",
            "benchmarks.tasks.raw_pendulum:RawPendulum-v0",
            scoring=RAW_UNITS,
        )
        for name, steps in {"ddpg": 20_000, "sac": 20_000, "ppo": 200_000}.items()
    },
    "ddpg-no-preset": Task("ddpg --env InvertedPendulum-v5 --steps 20000", "InvertedPendulum-v5"),
    "td3-pendulum": Task("td3", "Pendulum-v1"),
    "td3-lander": Task("td3 --env LunarLanderContinuous-v3", "LunarLanderContinuous-v3"),
    "sac-pendulum": Task("sac", "Pendulum-v1"),
    "sac-mountaincar": Task("sac --env MountainCarContinuous-v0", "MountainCarContinuous-v0"),
    "dqn-cartpole": Task("dqn", "CartPole-v1"),
    "dqn-mountaincar": Task("dqn --env MountainCar-v0", "MountainCar-v0"),
    "dqn-lander": Task("dqn --env LunarLander-v3", "LunarLander-v3", seeds=5),
    "qrdqn-cartpole": Task("qrdqn", "CartPole-v1"),
    "a2c-cartpole": Task("a2c", "CartPole-v1"),
    "ppo-cartpole": Task("ppo", "CartPole-v1"),
    "ppo-acrobot": Task("ppo --env Acrobot-v1", "Acrobot-v1"),
    "ppo-blind-gru": Task("ppo --env BlindCartPole-v0", "BlindCartPole-v0"),
    "ppo-blind-plain": Task("ppo --env BlindCartPole-v0 --set recurrent=false", "BlindCartPole-v0"),
}


def reference(env_id: str, *, optimal: bool) -> float | None:
    """The return of random play, or of optimal play where a task knows it, on the same episodes."""
    env, returns = gymnasium.make(env_id), []
    if optimal and not hasattr(env.unwrapped, "optimal_action"):
        return None
    choose = env.unwrapped.optimal_action if optimal else env.action_space.sample
    env.action_space.seed(0)
    for episode in range(EPISODES):
        env.reset(seed=episode_seed(0, "test", 0, episode))
        total, ended = 0.0, False
        while not ended:
            _, reward, terminated, truncated, _ = env.step(choose())
            total, ended = total + float(reward), terminated or truncated
        returns.append(total)
    return mean(returns)


def main() -> None:
    """Run the tasks that were asked for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", help=f"prefixes of: {', '.join(TASKS)} (default: all)")
    parser.add_argument("--dir", type=Path, default=Path("models_benchmark"))
    parser.add_argument("--seeds", type=int, help="in place of each task's own number")
    options = parser.parse_args()
    tasks = {name: t for name, t in TASKS.items() if name.startswith(tuple(options.tasks) or "")}
    if not tasks:
        parser.error("give the start of a task's name")
    jobs = {
        name: (task.arguments, [f"--episodes {EPISODES} {task.scoring}"])
        for name, task in tasks.items()
    }
    seeds = {name: options.seeds or task.seeds for name, task in tasks.items()}
    scores = each_seed(jobs, options.dir, seeds, FRESH)
    for name, task in tasks.items():
        row = {
            "`tfddpg train`": f"`{task.arguments}`",
            "steps": f"{scores[name][0][0]['time_step']:,}",
            "return": spread([score["mean_return"] for (score,) in scores[name]], ".4g"),
            "random": f"{reference(task.env, optimal=False):.4g}",
        }
        report("returns", row)
        if (optimal := reference(task.env, optimal=True)) is not None:
            print(f"Optimal play on {task.env} has {optimal:.4g}.", file=sys.stderr)


if __name__ == "__main__":
    main()
