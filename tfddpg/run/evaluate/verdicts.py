"""An evaluation's limits, measures and baseline, in words and as plain data."""

from collections.abc import Iterator, Mapping
from typing import Any

from tfddpg.run.collect.measures import SHIELDED
from tfddpg.run.evaluate.results import Comparison, Evaluation, Measure


def _in_words(key: str, own: Measure) -> str:
    peak = "" if key == SHIELDED else f", highest step {own.peak:.4g}"
    return (
        f"{own.mean:.4g} an episode (worst {own.worst:.4g}{peak}), in {own.share:.0%} of episodes"
    )


def verdict_lines(
    result: Evaluation, limits: Mapping[str, float], comparison: Comparison | None
) -> Iterator[str]:
    """The comparison, and then a line for each measure."""
    if comparison:
        name, baseline, lead, interval, won = comparison
        verdict, reach = "one episode cannot tell", ""
        if interval:
            low, high = interval
            verdict = "better" if low > 0 else "worse" if high < 0 else "no clear difference"
            reach = f" (95% interval {low:+.4g} to {high:+.4g})"
        yield (
            f"against {name}, whose return is {baseline.mean_return:.4g}: {verdict}. The lead is "
            f"{lead:+.4g}{reach}, with {won:.0%} of episodes won"
        )
    broken = result.broken(limits)
    for key, own in result.measures.items():
        line = f"{key}: {_in_words(key, own)}"
        if key in limits:
            line += f". That {'BREAKS' if key in broken else 'keeps'} the limit of {limits[key]:g}"
        if comparison and (theirs := comparison.baseline.measures.get(key)):
            line += f". {comparison.name} has {theirs.mean:.4g} (worst {theirs.worst:.4g})"
        yield line


def measure_facts(result: Evaluation) -> dict[str, dict[str, float]]:
    """By key."""
    return {
        key: {"total": own.mean, "worst": own.worst, "peak": own.peak, "share": own.share}
        for key, own in result.measures.items()
    }


def comparison_facts(comparison: Comparison) -> dict[str, Any]:
    """For JSON."""
    facts = comparison._asdict()
    own = facts.pop("baseline")
    return facts | {"mean_return": own.mean_return, "measures": measure_facts(own)}
