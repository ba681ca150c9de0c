"""The episodes that `KODOKUTrainer.evaluate` plays."""

from collections import Counter
from typing import Any

from tfddpg.league.matches import MatchTracker
from tfddpg.ports.classes.kodoku import results
from tfddpg.ports.classes.kodoku.roster import Roster
from tfddpg.run.collect.collector import Collector
from tfddpg.run.collect.episodes import all_rewards

#: The results are looked at after this many steps.
_STRIDE = 20


def play(
    collector: Collector, roster: Roster, shape: tuple[int, int], steps: int, episodes: int | None
) -> dict[str, Any]:
    """The summary of that many episodes within `steps`, or with None of all that end by then.

    `shape` is the number of environments and that of players.
    """
    size, tracker = shape[0], MatchTracker(*shape)
    rewards, lengths = {}, []
    owed = Counter(number % size for number in range(episodes or 0))  # or short ones count more
    collector.begin()
    while (episodes is None or +owed) and collector.steps < steps:
        tick = collector.steps // size
        played = collector.collect(1 if episodes is None else _STRIDE)
        games = tracker.watch(played, all_rewards(played.reward), tick)
        for (number, returns), length in zip(
            roster.rewards(games).items(), games.lengths, strict=True
        ):
            if episodes is None or owed[number % size] > 0:
                owed[number % size] -= 1
                rewards[number] = returns
                lengths.append(int(length))
    return results.summary(rewards, lengths)
