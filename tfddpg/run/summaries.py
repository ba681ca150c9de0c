"""What the loop shows in TensorBoard beside an agent's own curves."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tfddpg.run.collect.episodes import breakdown
from tfddpg.run.evaluate.results import Comparison, Evaluation
from tfddpg.run.evaluate.verdicts import measure_facts
from tfddpg.storage.log import Log


def evaluation_points(result: Evaluation, teams: Mapping[str, str]) -> dict[str, float]:
    """An evaluation's numbers by tag."""
    points = {"eval/mean_return": result.mean_return, "eval/std_return": result.std_return}
    points |= breakdown("eval", result.agent_returns, teams) | {"eval/length": result.mean_length}
    points |= {"eval/shortest": min(result.lengths), "eval/longest": max(result.lengths)}
    for key, facts in measure_facts(result).items():
        points |= {f"eval_{name}/{key}": value for name, value in facts.items()}
    if result.success_rate is not None:
        points["eval/success_rate"] = result.success_rate
    for opponent, games in (result.by_opponent or {}).items():
        points |= {f"eval/{kind}/{opponent}": n / sum(games.values()) for kind, n in games.items()}
        points |= {"eval/rating": result.rating, "eval/lead": result.lead}
    for name, value in (result.exploitability or {}).items():
        points[f"eval/exploitability/{name}"] = value
    return points


def baseline_points(comparison: Comparison) -> dict[str, float]:
    """A comparison's numbers by tag."""
    baseline, ends = comparison.baseline, comparison.interval or ()
    points = {"baseline/return": baseline.mean_return, "baseline/lead": comparison.lead}
    points |= dict(zip(("baseline/lead_from", "baseline/lead_to"), ends, strict=False))
    points |= {f"baseline_total/{key}": own.mean for key, own in baseline.measures.items()}
    return points | {"baseline/share_won": comparison.share_won}


def show(log: Log, step: int, summaries: Mapping[str, Any]) -> None:
    """Log what an `HasSummaries` gave."""
    from tfddpg.runtime.backend import tf

    for tag, summary in summaries.items():
        if isinstance(summary, np.ndarray):
            log.picture(step, tag, tf.io.encode_png(summary).numpy())
        else:
            log.settings(step, summary, tag)
