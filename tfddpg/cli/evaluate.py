"""`tfddpg eval`."""

import contextlib
import ctypes
import json
import os
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from tfddpg.core.config_file import read_assignments
from tfddpg.run.evaluate.evaluating import BEST_RESPONSE, evaluate
from tfddpg.run.evaluate.results import Evaluation
from tfddpg.run.evaluate.verdicts import comparison_facts, measure_facts, verdict_lines


@contextlib.contextmanager
def _output_to_stderr() -> Iterator[None]:
    """Keep standard output for the result, whatever the environment prints, from C too."""
    sys.stdout.flush()
    real = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).fflush(None)
        os.dup2(real, 1)
        os.close(real)


def evaluate_run(
    run: str, assignments: Sequence[str], as_json: bool, info: Sequence[str], **options: Any
) -> None:
    """Print the result of `tfddpg.evaluate`."""
    keys = [key for text in info for key in text.split(",")]
    with _output_to_stderr():
        result = evaluate(run, config=read_assignments(assignments), info=keys, **options)
    episodes, step = len(result.returns), result.time_step
    if as_json:
        facts = _summary(result) | {"episodes": episodes, "time_step": step}
        asked = {"partner": options.get("partner"), "info": result.info}
        asked["measures"] = measure_facts(result)
        asked["limits_kept"] = {
            key: key not in result.broken(result.limits) for key in result.limits
        }
        asked["baseline"] = result.comparison and comparison_facts(result.comparison)
        print(json.dumps(facts | {name: x for name, x in asked.items() if x}))
        return
    against = f" against {', '.join(result.by_opponent)}" if result.by_opponent else ""
    against += f" with the partner {options['partner']}" if options.get("partner") else ""
    print(
        f"Mean return {result.mean_return:.2f} (standard deviation {result.std_return:.2f}) over "
        f"{episodes} episodes of {result.env}{against}{f', after {step:,} steps' if step else ''}."
    )
    for line in [*verdict_lines(result, result.limits, result.comparison), *_details(result)]:
        print(f"  {line}")
    for key, mean in result.info.items():
        print(f"  mean of {key}: {'none' if mean is None else format(mean, '.4g')}")


def _details(result: Evaluation) -> Iterator[str]:
    def counted(games: dict[str, int]) -> list[str]:
        return [f"{count} {kind}" for kind, count in games.items()]

    if min(result.lengths) < max(result.lengths):
        shortest, longest = min(result.lengths), max(result.lengths)
        yield f"length: {result.mean_length:.4g} steps, from {shortest:,} to {longest:,}"
    if result.success_rate is not None:
        yield f"success rate: {result.success_rate:.1%}"
    sides = dict(result.outcomes or {})
    for agent, value in result.agent_returns.items():
        yield ", ".join([f"{agent}: {value:.2f}", *counted(sides.pop(agent, {}))])
    for side, games in sides.items():
        yield f"as {side}: {', '.join(counted(games))}"
    for opponent, games in (result.by_opponent or {}).items():
        yield f"against {opponent}: {', '.join(counted(games))}"
    if result.games:
        begun = f", each begun with {result.openings} random moves" if result.openings else ""
        yield f"distinct games: {result.distinct_games} of {len(result.games)}{begun}"
    if BEST_RESPONSE in (result.by_opponent or {}):
        yield f"the best response that was learnt earns {result.opponent_return:.4g}"
    for name, value in (result.exploitability or {}).items():
        yield f"exploitability of {name}: {value:.4f}"


def _summary(result: Evaluation) -> dict[str, object]:
    summary: dict[str, object] = {
        "mean_return": result.mean_return,
        "std_return": result.std_return,
        "mean_length": result.mean_length,
        "shortest": min(result.lengths),
        "longest": max(result.lengths),
    }
    if result.success_rate is not None:
        summary["success_rate"] = result.success_rate
    if result.agent_returns:
        summary |= {"agent_returns": result.agent_returns}
    if (seats := result.outcomes) and (opponents := result.by_opponent):
        summary |= {
            name: sum(s[name] for s in seats.values()) for name in ("wins", "draws", "losses")
        }
        summary |= {"opponent": ",".join(opponents), "rating": result.rating}
        summary |= {"by_seat": seats, "by_opponent": opponents}
        summary |= {"opponent_return": result.opponent_return}
        summary |= {"distinct_games": result.distinct_games, "openings": result.openings}
    if result.exploitability:
        summary["exploitability"] = result.exploitability
    return summary
