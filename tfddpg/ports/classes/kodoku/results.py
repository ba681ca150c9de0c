"""Finished episodes in the form of RLlib's results, and as KODOKU's curves."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfddpg.ports.classes.kodoku.managers import RewardList

_STATISTICS: dict[str, Any] = {"mean": np.mean, "min": np.min, "max": np.max}


def summary(rewards: RewardList, lengths: Sequence[int]) -> dict[str, Any]:
    """An episode's reward is the sum over its agents. With no episode, the numbers are NaN."""
    by_policy = defaultdict(list)
    for returns in rewards.values():
        for (_, name), value in returns.items():
            by_policy[name].append(value)
    totals = [sum(returns.values()) for returns in rewards.values()]
    result: dict[str, Any] = {
        "episodes_this_iter": len(totals),
        "episode_len_mean": float(np.mean(lengths or np.nan)),
        "hist_stats": {"episode_reward": totals, "episode_lengths": list(lengths)},
    }
    for kind, statistic in _STATISTICS.items():
        result[f"episode_reward_{kind}"] = float(statistic(totals or np.nan))
        result[f"policy_reward_{kind}"] = {n: float(statistic(x)) for n, x in by_policy.items()}
    return result


def curves(result: Mapping[str, Any], group: str = "") -> dict[str, float]:
    """The points of a `summary`, with `group` after the first part of each tag."""
    points = {
        f"EpRet_{kind}{group}/{name}": value
        for kind in _STATISTICS
        for name, value in result[f"policy_reward_{kind}"].items()
    }
    return points | ({f"EpLen_mean{group}": result["episode_len_mean"]} if points else {})
