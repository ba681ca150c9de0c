"""`tfddpg.explain`."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tfddpg.core.errors import RunError, require_ending, require_new, require_whole
from tfddpg.core.limits import MAX_EPISODES
from tfddpg.core.paths import from_here, user_path
from tfddpg.core.text import as_file_name
from tfddpg.envs.adapters.instance import name_of
from tfddpg.envs.random_play import Player
from tfddpg.envs.references import require_installed
from tfddpg.envs.source import EnvLike
from tfddpg.experiments.explain.episodes import Episode, EpisodeKeeper, Subject
from tfddpg.experiments.explain.sensitivity import Sensitivity, signals
from tfddpg.run.evaluate.controllers import label_of
from tfddpg.run.evaluate.evaluating import baseline_player
from tfddpg.run.evaluate.evaluator import Evaluator
from tfddpg.run.evaluate.players import PolicyPlayer
from tfddpg.run.evaluate.results import Comparison, Evaluation
from tfddpg.run.evaluate.stored import StoredPolicy
from tfddpg.run.evaluate.verdicts import verdict_lines
from tfddpg.run.names import require_names_fit
from tfddpg.run.trained import TrainedAgent
from tfddpg.storage.files import publish_file


class Explanation(NamedTuple):
    """The page's path, and by sensor and action how far shuffling the one moves the other."""

    page: Path
    importance: dict[str, dict[str, float]]


def _chosen(result: Evaluation, limits: Mapping[str, float], among: list[int]) -> dict[str, int]:
    """The episodes to show, by description."""
    order = sorted(among, key=result.returns.__getitem__)
    chosen = {"A typical episode": order[len(order) // 2], "The lowest return": order[0]}
    for key in [key for key in limits if result.measures[key].worst > 0]:
        chosen[f"The highest {key}"] = max(among, key=result.measures[key].totals.__getitem__)
    once = {number: title for title, number in reversed(chosen.items())}
    return {title: number for title, number in chosen.items() if once[number] == title}


@from_here()
def explain(
    run: str | os.PathLike[str] | TrainedAgent,
    out: str | os.PathLike[str] | None = None,
    env: EnvLike | None = None,
    *,
    agent: str | None = None,
    baseline: Any = None,
    episodes: int = 20,
    seed: int = 0,
    checkpoint: str | int = "last",
    config: Mapping[str, Any] | None = None,
    models: Mapping[str, Any] | None = None,
    algorithm: Any = None,
) -> Explanation:
    """Write a new HTML page on what one agent's policy does, and on which sensors that depends.

    It plays the episodes of `evaluate`, whose arguments it takes. In a team, `agent` names the
    one to explain, which is by default the first.
    """
    require_whole("episodes", episodes, 1, MAX_EPISODES)
    require_whole("seed", seed, 0)
    require_installed("An explanation", "matplotlib")
    from tfddpg.experiments.explain.page import MOST_SENSORS, Findings, page

    stored = StoredPolicy(run, checkpoint, config or {}, models=models, algorithm=algorithm)
    subject = Subject.named(stored.spec, agent)
    whose = f"{subject.name} of " * stored.spec.team
    out = out or f"{as_file_name(stored.checkpoint.path.parent.name)}-{stored.time_step}.html"
    require_new(file := user_path(out))
    require_ending(file, "an HTML page", ".html", ".htm")
    with ExitStack() as stack:
        made, player = stored.open_player(env, "explain", stack)
        settings, group = stored.config, subject.group.as_seen_by(subject.place)
        require_names_fit(settings, stored.spec)

        def play(player: Player) -> tuple[Evaluation, dict[int, Episode]]:
            which, keeper = (episodes, seed, "test", settings.measured), EpisodeKeeper(subject)
            evaluator = Evaluator.for_run([made], settings, *which, watchers=[keeper])
            evaluator.allow(stored.longest_episode)
            result = evaluator.play(player)
            assert result
            return result, keeper.episodes()

        rivals = [] if baseline is None else [baseline_player(baseline, stored, seed)]
        (result, own), *theirs = map(play, [player, *rivals])

    if not own:
        raise RunError(f"{subject.name} never acted in {episodes} episodes. Ask for more of them.")
    assert isinstance(player, PolicyPlayer)
    sensors = signals("observation", group.observation, settings.observation_names)
    actions = signals("action", group.action, settings.action_names)
    sensitivity = Sensitivity(player.policy, subject, list(own.values()), actions)
    importance = sensitivity.importance(sensors)
    order = np.argsort(-importance.mean(axis=1), kind="stable")
    sensors, importance = [sensors[place] for place in order], importance[order]
    numbers = [sensor for sensor in sensors if sensor.place is not None][:MOST_SENSORS]

    comparison = Comparison.of(result, label_of(baseline), theirs[0][0]) if theirs else None
    lines = [f"return: {result.mean_return:.4g} over {len(result.returns)} test episodes"]
    lines += verdict_lines(result, settings.limits, comparison)
    shown = {
        f"{title}: return {result.returns[n]:.4g}": [own[n], *(x[n] for _, x in theirs if n in x)]
        for title, n in _chosen(result, settings.limits, list(own)).items()
    }
    findings = Findings(
        f"{whose}{settings.title} on {name_of(made)}, after {stored.time_step:,} steps",
        lines,
        sensors,
        actions,
        importance,
        {sensor: sensitivity.response(sensor) for sensor in numbers},
        shown,
        comparison.name if comparison else None,
    )
    try:
        publish_file(file, page(findings).encode(errors="replace"))
    except OSError as error:
        raise RunError(f"cannot write the page: {error.strerror}") from error
    by_name = {
        sensor.name: {x.name: float(share) for x, share in zip(actions, row, strict=True)}
        for sensor, row in zip(sensors, importance, strict=True)
    }
    return Explanation(Path(out), by_name)
