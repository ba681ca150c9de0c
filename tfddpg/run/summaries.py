"""What the loop shows in TensorBoard beside an agent's own curves."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tfddpg.run.collect.episodes import breakdown
from tfddpg.run.evaluate.evaluator import Evaluation
from tfddpg.storage.log import Log


def evaluation_points(result: Evaluation, teams: Mapping[str, str]) -> dict[str, float]:
    """An evaluation's numbers by tag."""
    points = {"eval/mean_return": result.mean_return, "eval/std_return": result.std_return}
    points |= breakdown("eval", result.agent_returns, teams) | {"eval/length": result.mean_length}
    if result.success_rate is not None:
        points["eval/success_rate"] = result.success_rate
    for opponent, games in (result.by_opponent or {}).items():
        points |= {f"eval/{kind}/{opponent}": n / sum(games.values()) for kind, n in games.items()}
        points["eval/rating"] = result.rating
    for name, value in (result.exploitability or {}).items():
        points[f"eval/exploitability/{name}"] = value
    return points


def show(log: Log, step: int, summaries: Mapping[str, Any]) -> None:
    """Log what an `HasSummaries` gave."""
    from tfddpg.runtime.backend import tf

    for tag, summary in summaries.items():
        if isinstance(summary, np.ndarray):
            log.picture(step, tag, tf.io.encode_png(summary).numpy())
        else:
            log.settings(step, summary, tag)
