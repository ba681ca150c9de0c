"""The one training loop. It knows no algorithm."""

import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from tfddpg.algorithms.registry import make_policy
from tfddpg.core.errors import RunError, notice, require_members
from tfddpg.core.interfaces import Agent, HasSummaries, Stateful
from tfddpg.core.paths import shown
from tfddpg.core.records import State, prefixed, under
from tfddpg.core.spaces import Arrays
from tfddpg.envs.adapters.gym_batch import GymBatch
from tfddpg.envs.adapters.normalising import Statistics
from tfddpg.envs.adapters.vector import VectorView
from tfddpg.run.averaging import WeightAverage
from tfddpg.run.checkpoint_timer import (
    WRITE_AHEAD_EVERY,
    CheckpointTimer,
    checkpoint_interval,
    crossed,
)
from tfddpg.run.collect.collector import Collector
from tfddpg.run.collect.dataset_collector import DatasetCollector
from tfddpg.run.collect.episodes import Episodes
from tfddpg.run.collect.local import local_collector
from tfddpg.run.evaluate.budget import EvalBudget
from tfddpg.run.evaluate.clips import Clips
from tfddpg.run.evaluate.controllers import RANDOM, controller, label_of
from tfddpg.run.evaluate.evaluator import Evaluator
from tfddpg.run.evaluate.results import Comparison, Evaluation
from tfddpg.run.init_from import take_weights
from tfddpg.run.plan import Plan
from tfddpg.run.progress import Callback, CallbackMemory, Progress
from tfddpg.run.progress_bar import ProgressBar
from tfddpg.run.remote.collector import RemoteCollector
from tfddpg.run.remote.pool import WorkerPool
from tfddpg.run.signals import StopRequest
from tfddpg.run.summaries import baseline_points, evaluation_points, show
from tfddpg.run.trained import TrainedAgent, statistics_for
from tfddpg.storage.checkpoint import WRAPPERS, Checkpoint
from tfddpg.storage.log import Log
from tfddpg.storage.run_folder import LOG


def is_finished(plan: Plan) -> bool:
    """Whether a run has done its steps, and its last evaluation was not cut short by a signal."""
    if plan.resume is None or plan.resume.manifest.time_step < plan.config.last_step:
        return False
    evaluated = plan.resume.states["loop"].meta["evaluated_at"] == plan.resume.manifest.time_step
    return evaluated or not plan.eval_envs or "steps" in plan.changes


class Loop:
    """Collects, learns, logs, evaluates and saves, in whole iterations."""

    def __init__(
        self, plan: Plan, agent: Agent, stop: StopRequest, workers: WorkerPool | None
    ) -> None:
        self._plan, self._agent, self._stop = plan, agent, stop
        self._config = config = plan.config
        self._log = Log(plan.writer.folder.path / LOG)
        self._teams = config.team_of(plan.spec)
        self._episodes = Episodes(config, self._log, self._teams)
        self._collector: Collector | RemoteCollector | DatasetCollector
        if config.offline:
            env, self._collector = None, DatasetCollector(config.num_envs)
        elif workers:
            env, self._collector = None, RemoteCollector(workers, agent.policy, self._episodes)
        else:
            env, self._collector = local_collector(
                plan.envs,
                plan.subprocesses,
                range(config.num_envs),
                config,
                agent,
                self._episodes,
            )
        self._env, vector = env, isinstance(plan.envs[0], VectorView)
        if plan.goal_reward:
            self._supply("use_goals", plan.goal_reward)
        self._has_statistics = not (vector or config.offline) and bool(Statistics(plan.envs[0]))
        estimates, path = agent.estimates, plan.writer.folder.path
        self._average, latest = None, agent.policy
        if config.weight_averaging:
            make = partial(make_policy, plan.identity.algorithm, plan.spec, config)
            self._average = WeightAverage(agent.parts()["policy"], make, config.weight_averaging)
        policy = self._average.policy if self._average else lambda: latest
        self.trained = TrainedAgent(policy, plan.identity, config, path, 0, lambda: estimates)
        self.trained.env = plan.source.given
        self._memory = CallbackMemory(self._log)

        self._evaluator = None
        if plan.eval_envs:
            self._evaluator = Evaluator.for_run(
                plan.eval_envs,
                config,
                config.eval_episodes,
                config.seed,
                "evaluation",
                config.measured,
                opponents=plan.opponents,
                seeding="auto" if config.eval_env else config.env_seeding,
            )
        self._clips = None if plan.clip_env is None else Clips(plan.clip_env, config)
        self._evaluates_at_boundaries, self._has_callbacks = True, False
        in_place = any(each is plan.envs[0] for each in plan.eval_envs)
        if in_place and vector:  # its episodes never all end together
            self._evaluates_at_boundaries = False
        elif in_place and isinstance(env, GymBatch) and not plan.subprocesses:
            env.between_episodes, self._evaluates_at_boundaries = self._evaluate_if_due, False
        self._evaluated_at = self._considered_at = 0
        self._budget = EvalBudget(config)
        self._evaluation: Evaluation | None = None
        self._keeps_limits = True
        self._baseline: Evaluation | None = None
        self.last_result: Evaluation | None = None
        self.last_score: float | None = None
        self.best_score: float | None = None

        self.saved: Path | None = None
        self._untrained: dict[str, State] | None = None  # a first checkpoint, yet to be written
        self._saved_at, self._timer = -1, CheckpointTimer()
        self._logged_at, self._logged_clock = 0, time.monotonic()

    @property
    def steps(self) -> int:
        """Environment steps done."""
        return self._collector.steps

    @property
    def is_scored(self) -> bool:
        """Whether `last_score` is that of the policy as it is now."""
        return self._evaluated_at == self.steps and self.last_score is not None

    def run(self, callbacks: Sequence[Callback]) -> None:
        """Train until the steps are done, a signal comes, or a callback says to stop."""
        try:
            self._open()
            self._has_callbacks = bool(callbacks)
            self._catch_up()
            self._iterate(callbacks)
            if self._saved_at < self.steps:
                self._save()
            if self._stop.is_late and self._evaluated_at < self.steps:
                with self._stop.without_deadline():
                    self._evaluate()  # after the checkpoint, so a resumed run keeps its schedule
            if self._average:  # the agent's values are then those of the policy that is returned
                self._agent.parts()["policy"].restore(self._average.state())
        except RunError as error:
            raise RunError(f"Stopped at step {self.steps}: {error}.{self._fallback()}") from error
        except Exception as error:
            error.add_note(f"tfddpg stopped at step {self.steps}.{self._fallback()}")
            raise
        finally:
            self._log.close()

    def _catch_up(self) -> None:
        """Make an evaluation that a stop cut short. A time limit waits, or it might never end."""
        with self._stop.without_deadline():
            if self.steps >= self._config.last_step:
                self._evaluate()
                self._save()
            elif self._evaluates_at_boundaries and self._evaluate_if_due():
                self._save()

    def _iterate(self, callbacks: Sequence[Callback]) -> None:
        config, agent = self._config, self._agent
        bar = ProgressBar(self.steps, config.steps, shown=config.progress)
        if callbacks and self._plan.subprocesses:
            self._plan.subprocesses.sends_infos = True
        try:
            going, due_at = True, 0
            while going and self.steps < config.last_step and (self._untrained or not self._stop()):
                before, metrics = self.steps, {}
                self._episodes.infos = [] if callbacks else None
                due_at = due_at if due_at > before else self._next_due()
                self._collector.run_iteration(agent, due_at)
                if self._untrained:
                    self._take_the_folder()
                now = self.trained.time_step = self.steps
                if self._average:
                    self._average.follow(before, now)
                if self._episodes.longest > self._plan.identity.longest_episode:
                    self._plan.identity.longest_episode = self._episodes.longest
                done = now >= config.last_step
                if crossed(config.log_every, before, now) or done:
                    metrics = self._log_metrics()
                if done and self._evaluated_at < now:
                    self._evaluate()
                elif self._evaluates_at_boundaries:
                    self._evaluate_if_due()
                if self._clips and crossed(config.video_every, before, now):
                    clip = self._clips.film(self.trained.policy, self._statistics())
                    self._log.picture(now, "clip", clip)
                due = self._timer.is_due(config, before, now)
                if due and not self._memory.in_use:
                    self._save()
                elif not due and crossed(WRITE_AHEAD_EVERY, before, now):
                    self._plan.writer.write_ahead(agent.chunks())
                bar.show(
                    now,
                    self._episodes.recent_return,
                    self.last_score and config.as_shown(self.last_score),
                )
                going = self._call_back(callbacks, metrics)
                self._evaluation = None
                if due and (self._memory.in_use or self._saved_at < now):
                    self._save()
        finally:
            bar.close()

    def _next_due(self) -> int:
        """A later step, before which the loop has nothing to do between iterations."""
        config, steps = self._config, self.steps
        if steps < getattr(config, "learning_starts", 0):  # its pace says nothing of later ones
            return steps + 1
        saves = checkpoint_interval(config)
        intervals = config.log_every, config.eval_interval, config.video_every, saves
        due = [config.last_step, *(steps - steps % every + every for every in intervals if every)]
        return min(*due, self._average.next_reading(steps)) if self._average else min(due)

    def _call_back(self, callbacks: Sequence[Callback], metrics: dict[str, float]) -> bool:
        """Returns whether the run goes on."""
        episodes, was_in_use = self._episodes.take(), self._memory.in_use
        if not callbacks:
            return True
        progress = Progress(self.steps, episodes, metrics, self._evaluation, self.trained)
        progress.attach(self._memory, self._episodes.infos or [])
        answers = [callback(progress) for callback in callbacks]
        if self._memory.in_use and not was_in_use:
            self._memory.state()  # what cannot be saved is refused now, not at the next checkpoint
        return all(answer is None or bool(answer) for answer in answers)

    def _parts(self) -> dict[str, Stateful]:
        own: dict[str, Stateful] = {"collector": self._collector, "episodes": self._episodes}
        parts = self._agent.parts()
        if self._average:
            own |= {"policy": self._average, "latest_policy": parts["policy"]}
        return parts | own | {"loop": self}

    def _open(self) -> None:
        """Restore the run, or begin it with a checkpoint, so that a folder is never half a run."""
        plan = self._plan
        if plan.resume:
            self.saved = plan.resume.path
            plan.writer.restore(plan.resume, self._parts())
            plan.resume.states.clear()
            self._episodes.forget(self._collector.restarted)
            self._saved_at = self.steps
            self.best_score = plan.writer.best_score()
        else:
            if plan.init_from:
                self._start_from(plan.init_from)
            policy, has_log = self._agent.policy, plan.dataset is not None
            if has_log:
                self._supply("use_dataset", plan.dataset)
                plan.dataset = None
            unmasked_log = has_log and policy.masked is False
            self._collector.begin()
            if unmasked_log and policy.masked:
                notice(
                    "the environment has action masks and the log has none, so every action counts "
                    "as legal in the log. `tfddpg record` keeps masks."
                )
            self._log.hold()
            self._untrained = self._states()
            if plan.writer.overwrites:  # they must outlast the first iteration
                self._untrained = {name: x.copied() for name, x in self._untrained.items()}
        if not plan.writer.overwrites:
            self._take_the_folder()
        if self.steps == 0:
            self._log.graph(self._agent.graph())
        if self.steps == 0 or plan.changes:
            names = {"algorithm": plan.identity.algorithm, "env": plan.identity.env}
            self._log.settings(self.steps, names | plan.identity.config)
        if plan.changes and self.steps:
            self._save()  # so that the changes outlive a kill
        self.trained.time_step = self.steps
        self._logged_at, self._logged_clock = self.steps, time.monotonic()

    def _take_the_folder(self) -> None:
        """With `overwrite` this waits for the first iteration, so a broken task costs no run."""
        plan, untrained, self._untrained = self._plan, self._untrained, None
        if untrained:
            began = time.monotonic()
            self._log.restore(State())
            self.saved = plan.writer.save(
                plan.identity, 0, untrained, self._config.keep_checkpoints
            )
            self._saved_at = 0
            self._timer.saved(time.monotonic() - began)
        plan.writer.describe(plan.identity)
        self._log.open(self._saved_at)

    def _supply(self, method: str, given: object) -> None:
        """Hand the agent what only some agents take."""
        require_members(self._agent, [method], "The agent")
        getattr(self._agent, method)(given)

    def _start_from(self, start: Checkpoint) -> None:
        take_weights(start, self._plan.identity.algorithm, self._agent.parts())
        learnt = statistics_for(self._plan.envs[0], start)
        if learnt and self._has_statistics and isinstance(self._env, GymBatch):
            self._env.carry_into_all(learnt)
        elif learnt:
            notice("the statistics of init_from's wrappers cannot be carried into this run.")

    def _fallback(self) -> str:
        return f" The last good checkpoint is {shown(self.saved)}." if self.saved else ""

    def _log_metrics(self) -> dict[str, float]:
        clock = time.monotonic()
        speed = (self.steps - self._logged_at) / (clock - self._logged_clock)
        self._logged_at, self._logged_clock = self.steps, clock
        metrics = self._agent.metrics() | {"steps_per_second": speed}
        self._log.scalars(self.steps, metrics)
        if isinstance(self._agent, HasSummaries):
            show(self._log, self.steps, self._agent.summaries())
        return metrics

    def _statistics(self) -> Arrays:
        """What the first environment's wrappers have learnt so far."""
        if self._has_statistics:
            rows = self._collector.carried()
            self.trained.wrapper_statistics = {name: np.array(x[0]) for name, x in rows.items()}
        return self.trained.wrapper_statistics

    def _with_statistics(self, states: dict[str, State]) -> dict[str, State]:
        return states | {WRAPPERS: State(self._statistics())} if self._has_statistics else states

    def _evaluate_if_due(self) -> bool:
        """Returns whether it evaluated."""
        steps = self.steps
        if crossed(self._config.eval_interval, self._considered_at, steps):
            if self._budget.allows(steps, self._episodes.mean_length(steps)):
                self._evaluate(at_boundary=self._evaluates_at_boundaries)
                return True
            self._considered_at = steps
        return False

    def _evaluate(self, *, at_boundary: bool = True) -> None:
        """A stop cuts it short only where the resumed run can make up for it exactly.

        That needs a checkpoint of these very weights, and no callback that waits for the result.
        """
        if self._evaluator is None:
            return
        interrupted = self._stop if at_boundary and not self._has_callbacks else lambda: False
        self._evaluator.allow(self._episodes.longest)
        try:
            result = self._evaluator.run(self.trained.policy, interrupted, self._statistics())
        except RunError as error:
            raise RunError(f"in evaluation, {error}") from error
        if result is None:
            return
        if self._untrained:  # it has borrowed the environment during the first iteration
            self._take_the_folder()
        self._evaluation, self._evaluated_at, self._considered_at = result, self.steps, self.steps
        self._budget.spend(sum(result.lengths))
        self.last_score = score = result.score(self._config)
        self._log.scalars(self.steps, evaluation_points(result, self._teams))
        self.last_result = result
        if self._plan.baseline and (comparison := self.comparison()):
            self._log.scalars(self.steps, baseline_points(comparison))
        self._keeps_limits = not result.broken(self._config.limits)
        if not self._keeps_limits:
            return
        if self.best_score is None or score >= self.best_score:
            parts = self._parts()
            states = {name: x.state() for name, x in parts.items() if name in ("policy", "weights")}
            states = self._with_statistics(states)
            self._plan.writer.save_best(self._plan.identity, self.steps, states, score)
            self.best_score = score

    def comparison(self) -> Comparison | None:
        """The last evaluation against the run's baseline, which plays once.

        Without one it is against random play, unless the environment may be hardware: the only
        one, or an `eval_env`.
        """
        plan, config = self._plan, self._config
        is_only = config.eval_in_place or plan.source.single or config.offline
        is_spare = not (is_only or config.eval_env or plan.opponents)
        if not (self._evaluator and self.last_result and (plan.baseline or is_spare)):
            return None
        if self._baseline is None:
            player = plan.baseline or controller(RANDOM, plan.spec, config.seed)
            self._baseline = self._evaluator.run(player, statistics=self._statistics())
        assert self._baseline
        return Comparison.of(self.last_result, label_of(config.baseline or RANDOM), self._baseline)

    def _states(self) -> dict[str, State]:
        return self._with_statistics({name: x.state() for name, x in self._parts().items()})

    def _save(self) -> None:
        if self._untrained:
            self._take_the_folder()
        began, states = time.monotonic(), self._states()
        plan, keep = self._plan, self._config.keep_checkpoints
        self.saved = plan.writer.save(plan.identity, self.steps, states, keep)
        self._saved_at = self.steps
        self._timer.saved(time.monotonic() - began)

    def state(self) -> State:
        """When it last evaluated, how far the log had come, and the callbacks' state."""
        meta = {"evaluated_at": self._evaluated_at, "last_score": self.last_score}
        meta |= {"considered_at": self._considered_at, "keeps_limits": self._keeps_limits}
        kept = self._memory.state()
        others = {"budget": self._budget.state().meta, "log": self._log.state().meta}
        return State(prefixed("callbacks", kept.arrays), meta | others | {"callbacks": kept.meta})

    def restore(self, state: State) -> None:
        """Go on from `state`, dropping what was logged after it."""
        self._evaluated_at, self.last_score = state.meta["evaluated_at"], state.meta["last_score"]
        self._considered_at = state.meta["considered_at"]
        self._keeps_limits = state.meta.get("keeps_limits", True)
        self._budget.restore(State(meta=state.meta["budget"]))
        self._log.restore(State(meta=state.meta["log"]))
        self._memory.restore(State(under("callbacks", state.arrays), state.meta["callbacks"]))
