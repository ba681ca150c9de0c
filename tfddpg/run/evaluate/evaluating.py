"""`tfddpg.evaluate`."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

from tfddpg.core.errors import InputError, require_ending, require_new, require_whole
from tfddpg.core.interfaces import Ensemble
from tfddpg.core.limits import MAX_EPISODES
from tfddpg.core.paths import from_here, user_path
from tfddpg.core.records import IS_SUCCESS
from tfddpg.core.sides import Sides
from tfddpg.envs.adapters.instance import EnvInstance, name_of
from tfddpg.envs.games.solvable import openspiel_game, why_not_solvable
from tfddpg.envs.random_play import Player
from tfddpg.envs.source import EnvLike, tensor_form
from tfddpg.run.evaluate.controllers import baseline_controller, is_controller, label_of
from tfddpg.run.evaluate.evaluator import Evaluator, Watcher
from tfddpg.run.evaluate.opponents import OpponentContext, Opponents, named_player, run_and_member
from tfddpg.run.evaluate.partners import partner_seats, together
from tfddpg.run.evaluate.players import PolicyPlayer
from tfddpg.run.evaluate.results import Comparison, Evaluation
from tfddpg.run.evaluate.stored import Controller, StoredPolicy, who_plays
from tfddpg.run.evaluate.trajectories import InfoMeans, Table
from tfddpg.run.evaluate.video import Recorder, check_video
from tfddpg.run.names import require_names_fit
from tfddpg.run.trained import TrainedAgent
from tfddpg.storage.files import aside

Place = str | os.PathLike[str]
BEST_RESPONSE, _RESPONSE_ENVS = "best response", 32


class Result(Evaluation):
    """An `Evaluation`, and what it was of.

    Attributes:
        time_step: The steps that the policy had learnt from.
        env: The name of the environment.
        info: The mean of each key that was asked for. None for one that never came.
        seeds: With these, `reset` begins the same episodes in a loop of your own. An environment
            must draw from `np_random` alone for that, or have `env_seeding=each_episode`.
        limits: The run's `cost_limit`.
        comparison: That with the baseline, if one was given.
    """

    time_step: int
    env: str
    info: dict[str, float | None]
    seeds: list[int]
    limits: Mapping[str, float]
    comparison: Comparison | None


@contextlib.contextmanager
def _new_file(path: Path) -> Iterator[TextIO]:
    """A file that gets its name only once it is whole."""
    try:
        with aside(path).open("w", newline="", encoding="utf-8") as file:
            yield file
        aside(path).rename(path)
    finally:
        aside(path).unlink(missing_ok=True)


def baseline_player(baseline: Any, stored: StoredPolicy | Controller, seed: int) -> Player:
    """It plays in the very environment of the `stored` policy, so another run must suit that."""
    if is_controller(baseline):
        return baseline_controller(baseline, stored.spec, stored.config, seed)
    place = run_and_member(os.fspath(baseline)) if isinstance(baseline, str | os.PathLike) else None
    run, checkpoint = place or (baseline, None)
    other = who_plays(run, checkpoint or "last", {}, seed)
    assert isinstance(other, StoredPolicy)
    return other.player_beside(stored)


def _require_exact(env: EnvInstance, player: Player) -> None:
    why = why_not_solvable(env)
    policy = player.policy if isinstance(player, PolicyPlayer) and not why else None
    is_table = isinstance(policy, Ensemble) and not getattr(policy, "members_remember", False)
    is_known = is_table or (policy and openspiel_game(env))
    if why or not is_known or hasattr(policy, "act_on"):
        raise InputError(
            f"The exploitability in {name_of(env)} cannot be worked out exactly: "
            f"{why or 'this player has no table of chances'}. Train a response in its place, as "
            "with --best-response 500000."
        )


def _response_to(
    player: Player, stored: StoredPolicy | Controller, context: OpponentContext, steps: int
) -> Player:
    Sides(stored.spec, context.teams).require_two("A best response", name_of(context.env))
    if not (isinstance(stored, StoredPolicy) and isinstance(player, PolicyPlayer)):
        raise InputError(f"A best response is trained against a run, but {stored.name} is none.")
    from tfddpg.run.evaluate.best_response import best_response

    envs = [context.env] if tensor_form(context.env) else stored.copies(_RESPONSE_ENVS)
    return best_response(player, envs or [context.env], stored.config, steps, context.seed)


@from_here()
def evaluate(
    run: Place | TrainedAgent | Callable[..., Any],
    env: EnvLike | None = None,
    *,
    episodes: int = 10,
    seed: int = 0,
    checkpoint: str | int = "last",
    config: Mapping[str, Any] | None = None,
    models: Mapping[str, Any] | None = None,
    algorithm: Any = None,
    policy: str | None = None,
    opponent: str | None = None,
    video: Place | None = None,
    trajectories: Place | None = None,
    info: str | Sequence[str] = (),
    openings: int | None = None,
    partner: Place | None = None,
    partner_agents: str | Sequence[str] | None = None,
    baseline: Any = None,
    exploitability: bool = False,
    best_response: int | None = None,
) -> Result:
    """Play test episodes, which were used neither for training nor to choose the best policy.

    Args:
        run: A run's folder, or what `train` or `load` returned. Or a controller: a function from
            an observation to an action, its name as `file.py:function`, an export, or "random".
        env: As for `train`. By default the run's own, if that is an id.
        episodes: How many, unless `eval_options` lists them.
        seed: Decides the episodes.
        checkpoint, models, algorithm, policy: As for `load`.
        config: Settings that the weights do not depend on, such as `env_kwargs`.
        opponent: In a game, whom the policy plays against.
        video: A new .mp4 or .gif file, in which the episodes are recorded.
        trajectories: A new CSV file, with a row for each step and agent.
        info: Keys of `info` to average and to total. By default, the run's `log_info`.
        openings: Against an opponent, the random moves with which each turn-based game begins. By
            default there are some only against another run that draws no moves.
        partner: In a team, who plays some of the agents in the policy's place. It is named as an
            opponent is.
        partner_agents: Those agents. By default the later half.
        baseline: Another player, given as `run` is, who plays the same episodes for a comparison.
        exploitability: Work out exactly what a best response earns, or say why that cannot be done.
            A league's is given unasked, in a game that is small enough.
        best_response: In a game of two sides, train the opponent against the policy for so many
            steps. What it then earns is the result's `opponent_return`.
    """
    if best_response is not None:
        require_whole("best_response", best_response, 1)
        if opponent or partner:
            raise InputError("A best response is the opponent. Leave opponent and partner out.")
    require_whole("episodes", episodes, 1, MAX_EPISODES)
    require_whole("seed", seed, 0)
    if isinstance(run, TrainedAgent) and checkpoint != "last":
        raise InputError("An agent has one policy. To choose a checkpoint, pass its run's folder.")
    if partner_agents and not partner:
        raise InputError("partner_agents says whom a partner plays, so name one with --partner.")
    video, trajectories = (path and user_path(path) for path in (video, trajectories))
    if video:
        check_video(os.fspath(video))
    if trajectories:
        require_new(Path(trajectories))
        require_ending(Path(trajectories), "a CSV file", ".csv")
    stored = who_plays(
        run, checkpoint, config or {}, seed, policy=policy, models=models, algorithm=algorithm
    )
    with contextlib.ExitStack() as stack:
        made, player = stored.open_player(
            env, "eval", stack, **{"render_mode": "rgb_array"} if video else {}
        )
        settings, others, beside = stored.config, None, None
        teams, own = settings.team_of(stored.spec), (stored.checkpoint, stored.models)
        context = OpponentContext(made, teams, seed, bool(opponent or partner), *own)
        names: str | Mapping[str, Player] | None
        names = opponent if partner or opponent is not None else settings.opponent(stored.spec)
        if partner:
            seats = partner_seats(stored.spec, partner_agents, name_of(made))
            beside = named_player(os.fspath(partner), context._replace(stream=2)), seats
        if exploitability:
            _require_exact(made, player)
        if best_response:
            names = {BEST_RESPONSE: _response_to(player, stored, context, best_response)}
            openings = openings or 0  # it has learnt from the start of the game
        if names is not None:
            others = Opponents(names, context, openings)
        elif openings is not None:
            raise InputError(
                "Openings are for games against an opponent. Name one, or leave them out."
            )
        keys = tuple(dict.fromkeys([info] if isinstance(info, str) else info or settings.log_info))
        keys = tuple(dict.fromkeys([*settings.limits, *keys]))
        require_names_fit(settings, stored.spec)
        watchers: list[Watcher] = [means := InfoMeans(keys)]
        if trajectories:
            file = stack.enter_context(_new_file(Path(trajectories)))
            watchers.append(table := Table(file, stored.spec, keys, settings))
            stack.callback(table.begun)
        if video:
            recorder = Recorder(made, os.fspath(video), settings.seconds_per_frame)
            watchers.append(stack.enter_context(recorder))
        rival = None if baseline is None else baseline_player(baseline, stored, seed)

        def evaluator(**options: Any) -> Evaluator:
            arguments = [made], settings, episodes, seed, "test", keys
            own = Evaluator.for_run(*arguments, opponents=others, **options)
            own.allow(stored.longest_episode)
            return own

        def play(own: Evaluator, player: Player) -> Evaluation:
            played = own.play(together(stored.spec, player, *beside) if beside else player)
            assert played is not None
            return played

        first = evaluator(watchers=watchers, exploitability=exploitability or settings.has_members)
        played = play(first, player)
        comparison = (
            Comparison.of(played, label_of(baseline), play(evaluator(), rival)) if rival else None
        )
    result = Result(*played)
    result.time_step, result.info = stored.time_step, means.means()
    result.seeds, result.limits, result.comparison = first.seeds, settings.limits, comparison
    if IS_SUCCESS in keys and result.successes:  # a mean over steps would say nothing
        result.info[IS_SUCCESS] = result.success_rate
    result.env = stored.source.reference or name_of(made)
    return result
