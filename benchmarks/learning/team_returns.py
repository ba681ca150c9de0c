"""`returns.py` for MADDPG and MAPPO. Those trained on TFSpread-v0 are scored on mpe2 itself.

Each result is kept under --dir, so an interrupted benchmark goes on; delete it to measure anew.
"""

import argparse
from pathlib import Path
from statistics import mean

from benchmarks.harness.results import report
from benchmarks.harness.seeds import SEEDS, each_seed, spread
from tfddpg.core.seeding import episode_seed
from tfddpg.envs.source import EnvSource

EPISODES = 100
SPREAD, SPEAKER = "mpe/simple_spread-v4", "mpe/simple_speaker_listener-v4"
ADVERSARY, PISTONBALL = "mpe/simple_adversary-v3", "butterfly/pistonball-v6"

#: The arguments of `tfddpg train`, and the environment that scores the result.
TASKS = {
    "maddpg-tensorflow": ("maddpg", SPREAD),
    "mappo-tensorflow": ("mappo", SPREAD),
    "maddpg-spread": (f"maddpg --env {SPREAD}", SPREAD),
    "mappo-spread": (f"mappo --env {SPREAD}", SPREAD),
    "maddpg-speaker": (f"maddpg --env {SPEAKER}", SPEAKER),
    "maddpg-speaker-local": (f"maddpg --env {SPEAKER} --set central_critic=false", SPEAKER),
    "maddpg-adversary": (f"maddpg --env {ADVERSARY}", ADVERSARY),
    "maddpg-rally": ("maddpg --env Rally-v0", "Rally-v0"),
    "mappo-rally": ("mappo --env Rally-v0", "Rally-v0"),
    "mappo-households": ("mappo --env Households-v0", "Households-v0"),
    "mappo-pistonball": (f"mappo --env {PISTONBALL}", PISTONBALL),
}


def play(env_id: str, run: Path | None = None, side: str = "") -> tuple[dict[str, float], float]:
    """Each agent's mean return, and the mean length, when all but a run's `side` act at random."""
    import tfddpg

    env, trained = EnvSource(env_id).make({}, None).env, run and tfddpg.load(run)
    totals, steps = dict.fromkeys(env.possible_agents, 0.0), 0
    for number, agent in enumerate(totals):
        env.action_space(agent).seed(number)
    for episode in range(EPISODES):
        seen, _ = env.reset(seed=episode_seed(0, "test", 0, episode))
        while env.agents:
            actions = {agent: env.action_space(agent).sample() for agent in env.agents}
            if trained:
                actions |= trained.predict({a: seen[a] for a in actions if a.startswith(side)})[0]
            seen, rewards, *_ = env.step(actions)
            steps += 1
            for agent, reward in rewards.items():
                totals[agent] += reward / EPISODES
    return totals, steps / EPISODES


def show_sides(home: Path) -> None:
    """Each side of simple_adversary against a random opponent."""
    for side in ("agent", "adversary"):
        runs = [None, *(home / f"maddpg-adversary-seed{seed}" for seed in range(SEEDS))]
        random, *trained = (
            mean(x for agent, x in play(ADVERSARY, run, side)[0].items() if agent.startswith(side))
            for run in runs
        )
        row = {"side": side, "trained, against random": spread(trained)}
        report("team_sides", row | {"random, against random": f"{random:.3g}"})


def main() -> None:
    """Run the tasks that were asked for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", help=f"prefixes of: {', '.join(TASKS)} (default: all)")
    parser.add_argument("--dir", type=Path, default=Path("models_benchmark"))
    options = parser.parse_args()
    names = [name for name in TASKS if name.startswith(tuple(options.tasks) or "")]
    if not names:
        parser.error("give the start of a task's name")
    tasks = {n: (TASKS[n][0], [f"--env {TASKS[n][1]} --episodes {EPISODES}"]) for n in names}
    scores = each_seed(tasks, options.dir)
    for name in names:
        results, (returns, length) = [only for (only,) in scores[name]], play(TASKS[name][1])
        lengths = [each["mean_length"] for each in results]
        varies = set(lengths) != {length}
        row = {
            "`tfddpg train`": f"`{TASKS[name][0]}`",
            "steps": f"{results[0]['time_step']:,}",
            "minutes": f"{max(each['minutes'] for each in results):.1f}",
            "return": spread([each["mean_return"] for each in results]),
            "random": f"{mean(returns.values()):.3g}",
            "length": spread(lengths) * varies,
            "random length": f"{length:.3g}" * varies,
        }
        report("teams", row)
    if "maddpg-adversary" in names:
        show_sides(options.dir)


if __name__ == "__main__":
    main()
