"""Loops as users write them, over `predict` and over exported files."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfddpg.run.trained import TrainedAgent

#: From an observation and the state, which is None as an episode begins, to an action and a state.
Predict = Callable[[Any, Any], tuple[Any, Any]]


def returns_of(agent: TrainedAgent, predict: Predict, seeds: Sequence[int]) -> list[float]:
    """That of an episode from each seed. A team's is the mean over its agents."""
    env, spec, returns = agent.make_env(), agent.policy.spec, []
    for seed in seeds:
        seen, state, total, over = env.reset(seed=seed)[0], None, 0.0, False
        while not over:
            action, state = predict({a: seen[a] for a in env.agents} if spec.team else seen, state)
            seen, reward, ended, cut, _ = env.step(action)
            total += sum(reward.values()) / len(spec.players) if spec.team else reward
            over = not env.agents if spec.team else ended or cut
        returns.append(total)
    return returns


def exported(written: Mapping[Path, Mapping[str, Any]]) -> Predict:
    """The files that `export` wrote for plain observations and actions, by their JSON alone."""
    from tfddpg.run.export.formats import runtime_of

    def one(path: Path, facts: Mapping[str, Any]) -> Predict:
        run = runtime_of(facts["format"], path)
        blank = {name: np.ones(x["shape"], x["dtype"]) for name, x in facts["inputs"].items()}

        def predict(seen: Any, state: Any) -> tuple[Any, Any]:
            got = run(blank | (state or {}) | {"observation": seen[None]})
            after = {name: got[f"next_{name}"] for name in blank if f"next_{name}" in got}
            return got["action"][0], after and after | {"episode_start": np.zeros(1, bool)}

        return predict

    files = [(facts.get("agents", []), one(path, facts)) for path, facts in written.items()]
    by_agent = {name: predict for names, predict in files for name in names}

    def team(seen: Any, state: Any) -> tuple[Any, Any]:
        each = {name: by_agent[name](x, (state or {}).get(name)) for name, x in seen.items()}
        return {name: x[0] for name, x in each.items()}, {name: x[1] for name, x in each.items()}

    return team if by_agent else files[0][1]
