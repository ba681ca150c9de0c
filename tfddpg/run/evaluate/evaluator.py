"""Playing whole episodes, to score a policy."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, cast

import numpy as np
from numpy.random import default_rng

from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.errors import InputError, notice
from tfddpg.core.interfaces import Policy
from tfddpg.core.records import (
    CORRECTION_KEY,
    HELD,
    RESTART_KEY,
    SUCCESS_KEY,
    Actions,
    Requirements,
    Step,
)
from tfddpg.core.run_settings import USUAL_EVAL_MAX_STEPS
from tfddpg.core.seeding import drawn_episode, episode_seed
from tfddpg.core.sides import outcomes_in
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import SOLO
from tfddpg.envs.adapters.gym_batch import GymBatch
from tfddpg.envs.adapters.instance import EnvInstance, spec_of
from tfddpg.envs.adapters.layers import wrappers_of
from tfddpg.envs.adapters.normalising import Statistics
from tfddpg.envs.adapters.options import with_options
from tfddpg.envs.adapters.shield import Shield, applied_actions
from tfddpg.envs.games.finding import games_of
from tfddpg.envs.games.solvable import openspiel_game, why_not_solvable
from tfddpg.envs.random_play import Player, Turn
from tfddpg.envs.source import declared_limit, inner_of, tensor_form
from tfddpg.envs.task import seeding_of
from tfddpg.envs.tasks.solved import SolvedGame
from tfddpg.run.collect.episodes import all_rewards, as_reported
from tfddpg.run.evaluate.against import against
from tfddpg.run.evaluate.matches import Scoresheet
from tfddpg.run.evaluate.opponents import Opponents
from tfddpg.run.evaluate.players import PolicyPlayer
from tfddpg.run.evaluate.results import Evaluation
from tfddpg.run.evaluate.totals import Totals, mean_of_those_given

if TYPE_CHECKING:
    from tfddpg.envs.tensor.batch import TensorBatch


class Watcher(Protocol):
    """Follows the episodes of an evaluation.

    Attributes:
        draws: Whether it renders the environment, which is then stepped from Python.
    """

    draws: bool

    def begun(self) -> None:
        """Called after a reset."""

    def stepped(self, turn: Turn, actions: Actions, step: Step) -> None:
        """Called after each step."""


def _exact_measure(env: EnvInstance) -> Callable[[Policy, str], dict[str, float] | None] | None:
    """From a policy and its mode to its exploitabilities, in a game that is small enough."""
    if why_not_solvable(env):
        return None
    if game := openspiel_game(env):
        from tfddpg.run.openspiel_policy import ExactResponses

        return ExactResponses(game).exploitabilities
    from tfddpg.league.exploitability import exploitabilities

    return partial(exploitabilities, cast(SolvedGame, inner_of(env)))


class Evaluator:
    """Plays the same episodes each time, from seeds that training never uses.

    An environment written in TensorFlow plays them all at once, unless it is drawn.

    Args:
        mode: How the policy acts.
        wrapped_rewards: Whether watchers see the wrappers' rewards, and not the task's own.
        seeding: The setting `env_seeding`.
        costs: Those of the `info_keys` that every step must have.
        corrections: Whether it counts overruled actions.
        options: Those of each episode's reset. If there are any, they decide the `episodes`.
        by_returns: Whether a rating weighs each game by its stake.
        exploitability: Whether to work that out, if the game allows it.

    Attributes:
        seeds: With these, `reset` begins the same episodes.
    """

    def __init__(
        self,
        envs: Sequence[EnvInstance],
        episodes: int,
        seed: int,
        max_steps: int | None,
        stream: str = "evaluation",
        watchers: Sequence[Watcher] = (),
        opponents: Opponents | None = None,
        mode: str = "greedy",
        info_keys: tuple[str, ...] = (),
        seeding: str = "auto",
        wrapped_rewards: bool = False,
        costs: Sequence[str] = (),
        corrections: bool = False,
        options: Sequence[Mapping[str, Any]] = (),
        by_returns: bool = False,
        exploitability: bool = False,
    ) -> None:
        self._env: GymBatch | TensorBatch
        needs = Requirements(
            info_keys,
            corrections=corrections,
            outcomes=opponents is not None,
            info_by_agent=True,
            success=True,
        )
        self._options, self._givers = options, list[Any]()
        if options:
            if tensor_form(envs[0]):
                raise InputError(
                    "eval_options are for reset(), and a compiled environment's takes none. Choose "
                    "its test episodes with eval_env_kwargs."
                )
            envs, self._givers = map(list, zip(*map(with_options, envs), strict=True))
            episodes, seeding = len(options), "each_episode"
        self._new_totals = partial(Totals, episodes, info_keys, costs)
        if not any(each.draws for each in watchers) and (form := tensor_form(envs[0])):
            from tfddpg.envs.tensor import batch as tensor_batch

            self._env = tensor_batch.TensorBatch(
                form.env, episodes, form.limit, 0, needs=needs, first=None, repeat=form.repeat
            )
        else:
            self._env = GymBatch(
                envs,
                seed,
                stream,
                needs=needs,
                one_series=True,
                seeding=seeding_of(envs[0], seeding),
            )
        self.seeds = [episode_seed(seed, stream, 0, number) for number in range(episodes)]
        self._games = games_of(self._env)
        self._statistics = [Statistics(env, frozen_too=True) for env in envs]
        self._max_steps = max_steps or max(USUAL_EVAL_MAX_STEPS, declared_limit(envs[0]) or 0)
        self._episodes, self._warned, self._is_cut_as_asked = episodes, False, bool(max_steps)
        self._watchers, self._wrapped_rewards = watchers, wrapped_rewards
        self._opponents = opponents
        self._mode = mode
        self._has_shield = any(isinstance(layer, Shield) for layer in wrappers_of(envs[0]))
        self._spec, self._by_returns = spec_of(envs[0]), by_returns
        self._exploitability = _exact_measure(envs[0]) if exploitability else None

    @classmethod
    def for_run(
        cls,
        envs: Sequence[EnvInstance],
        config: AlgorithmConfig,
        episodes: int,
        seed: int,
        stream: str,
        keys: tuple[str, ...],
        **further: Any,
    ) -> "Evaluator":
        """One that follows a run's settings."""
        own: dict[str, Any] = {"mode": config.eval_mode, "seeding": config.env_seeding}
        own |= {"costs": list(config.limits), "corrections": config.reads_corrections}
        own |= {"info_keys": keys, "options": config.eval_options}
        own |= {"by_returns": config.rates_by_stakes, "exploitability": config.has_members}
        return cls(envs, episodes, seed, config.eval_max_steps, stream, **own | further)

    def allow(self, length: int) -> None:
        """Unless a cut was asked for, leave room for episodes that have been seen to be so long."""
        if not self._is_cut_as_asked:
            self._max_steps = max(self._max_steps, 2 * length)

    def run(
        self,
        policy: Policy | Player,
        interrupted: Callable[[], bool] = lambda: False,
        statistics: Arrays | None = None,
    ) -> Evaluation | None:
        """The results, or None if `interrupted` turned true on the way.

        Args:
            policy: Or any player.
            statistics: What the wrappers have learnt in training. They learn nothing here.
        """
        with ExitStack() as stack:
            for own in self._statistics if statistics else ():
                stack.enter_context(own.frozen(statistics or {}))
            player = policy if callable(policy) else PolicyPlayer(lambda: policy, self._mode)
            return self.play(player, interrupted)

    def play(
        self, player: Player, interrupted: Callable[[], bool] = lambda: False
    ) -> Evaluation | None:
        """The same for any player."""
        played = list(self.batches(player, interrupted))
        if len(played) * self._env.size < self._episodes:
            return None
        batches, sheets = zip(*played, strict=True)
        returns, told, lengths, successes = (
            np.concatenate(x)[: self._episodes] for x in zip(*batches, strict=True)
        )
        if self._opponents:
            games = returns, told, lengths.tolist(), sheets
            result = against(self._opponents, self._spec.players, *games, self._by_returns)
        else:
            by_agent = dict(zip(self._spec.players, returns.mean(axis=0).tolist(), strict=True))
            means = returns.mean(axis=1).tolist()
            result = Evaluation(means, lengths.tolist(), by_agent if self._spec.team else {})
        result = result._replace(measures=self._totals.measures())
        if not np.isnan(successes).all():
            result = result._replace(successes=np.nan_to_num(successes).tolist())
        if isinstance(player, PolicyPlayer) and self._exploitability:
            result = result._replace(
                exploitability=self._exploitability(player.policy, player.mode)
            )
        return result

    def batches(
        self, player: Player, interrupted: Callable[[], bool] = lambda: False
    ) -> Iterator[tuple[tuple[np.ndarray, ...], Scoresheet]]:
        """Play the episodes, and pause after each batch of them with what `_play` gives."""
        self._totals = self._new_totals()
        if self._opponents:
            self._opponents.settle_openings(player, self._episodes)
        for number in range(-(-self._episodes // self._env.size)):
            sheet = Scoresheet(self._env.size)
            if (batch := self._play(player, number, sheet, interrupted)) is None:
                return
            yield batch, sheet

    def _play(
        self, player: Player, number: int, sheet: Scoresheet, interrupted: Callable[[], bool]
    ) -> tuple[np.ndarray, ...] | None:
        """The [B, P] returns and outcomes of one batch of episodes, their lengths and success."""
        size, players = self._env.size, len(self._spec.players)
        returns, told = np.zeros((size, players)), np.full((size, players), np.nan)
        lengths, going = np.zeros(size, np.int64), np.ones((size, players), bool)
        successes = np.full(size, np.nan)
        episodes = number * size + np.arange(size)
        for giver, episode in zip(self._givers, episodes.tolist(), strict=False):
            giver.options = dict(self._options[episode % len(self._options)])
        if isinstance(self._env, GymBatch):
            observations = self._env.reset(number)
        else:
            observations = self._env.reset([drawn_episode(default_rng(x)) for x in self.seeds])
        for watcher in self._watchers:
            watcher.begun()
        for tick in range(self._max_steps):
            if interrupted():
                return None
            turn = Turn(observations, episodes, tick, going, self._games)
            actions = self._opponents.play_with(player, turn) if self._opponents else player(turn)
            learnt_from = self._env.step(actions, restart=size > 1)
            step = as_reported(learnt_from)
            step.extras.pop(RESTART_KEY, None)
            ended = step.terminated | step.truncated
            if (said := step.extras.pop(SUCCESS_KEY, None)) is not None and ended.any():
                successes = np.where(going[:, 0] & ended, mean_of_those_given(said), successes)
            self._totals.add(turn, step)
            for name in [name for name in step.extras if name.startswith((HELD, CORRECTION_KEY))]:
                del step.extras[name]
                learnt_from.extras.pop(name, None)
            if self._has_shield and self._watchers:
                actions = {SOLO: applied_actions(self._spec.solo.action, step.infos)}
            for watcher in self._watchers:
                watcher.stepped(turn, actions, learnt_from if self._wrapped_rewards else step)
            if self._opponents:
                sheet.stepped(turn, actions, step)
                outcomes = outcomes_in(step.final, self._spec)
                told = np.where(going & ~np.isnan(outcomes), outcomes, told)
            returns += going * all_rewards(step.reward)
            lengths += going[:, 0]
            observations, going = step.observations, going & ~ended[:, None]
            if not going.any():
                break
        if going.any() and not self._warned:
            self._warned = True
            notice(
                f"an evaluation episode was cut after eval_max_steps={self._max_steps} steps. "
                "Raise it, or if the task has no time limit, set max_episode_steps."
            )
        return returns, told, lengths, successes
