"""The one training loop. It knows no algorithm."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from tfddpg.core.errors import RunError
from tfddpg.core.interfaces import Agent, Exhibitor, Stateful
from tfddpg.core.records import State
from tfddpg.envs.gym_batch import GymBatch
from tfddpg.run.cadence import WRITE_AHEAD_EVERY, Cadence, crossed
from tfddpg.run.clips import Clips
from tfddpg.run.collector import Collector
from tfddpg.run.collectors import local_collector
from tfddpg.run.episodes import Episode, Episodes
from tfddpg.run.eval_budget import EvalBudget
from tfddpg.run.evaluation import Evaluation, Evaluator
from tfddpg.run.exhibits import evaluation_points, show
from tfddpg.run.plan import Plan
from tfddpg.run.progress_bar import ProgressBar
from tfddpg.run.remote.collector import RemoteCollector
from tfddpg.run.remote.crew import Crew
from tfddpg.run.signals import StopRequest
from tfddpg.run.trained import TrainedAgent
from tfddpg.storage.log import Log
from tfddpg.storage.run_folder import LOG


class Progress(NamedTuple):
    """What a callback is given after each iteration."""

    time_step: int
    episodes: list[Episode]  # the training episodes that ended in this iteration
    metrics: dict[str, float]  # losses and speed by tag, in iterations that logged them
    evaluation: Evaluation | None  # in iterations that evaluated
    agent: TrainedAgent


#: Returning False ends the run, with a checkpoint.
Callback = Callable[[Progress], bool | None]


def is_finished(plan: Plan) -> bool:
    """Whether a run has done its steps, and its last evaluation was not cut short by a signal."""
    if plan.resume is None or plan.resume.manifest.time_step < plan.config.last_step:
        return False
    evaluated = plan.resume.states["loop"].meta["evaluated_at"] == plan.resume.manifest.time_step
    return evaluated or not plan.eval_envs or "steps" in plan.changes


class Loop:
    """Collects, learns, logs, evaluates and saves, in whole iterations."""

    def __init__(self, plan: Plan, agent: Agent, stop: StopRequest, crew: Crew | None) -> None:
        self._plan, self._agent, self._stop = plan, agent, stop
        self._config = config = plan.config
        self._log = Log(plan.writer.folder.path / LOG)
        self._teams = config.team_of(plan.spec)
        self._episodes = Episodes(config.num_envs, config.log_info, self._log, self._teams)
        self._collector: Collector | RemoteCollector
        if crew:
            env, self._collector = None, RemoteCollector(crew, agent.policy, self._episodes)
        else:
            env, self._collector = local_collector(
                plan.subprocesses or plan.envs,
                range(config.num_envs),
                config,
                agent,
                self._episodes,
            )
        self.trained = TrainedAgent(agent.policy, plan.identity, config, plan.writer.folder.path, 0)

        self._evaluator = None
        if plan.eval_envs:
            self._evaluator = Evaluator(
                plan.eval_envs,
                config.eval_episodes,
                config.seed,
                config.eval_max_steps,
                opponents=plan.opponents,
                mode=config.eval_mode,
            )
        self._clips = None if plan.clip_env is None else Clips(plan.clip_env, config)
        self._evaluates_at_boundaries = True
        in_place = any(each is plan.envs[0] for each in plan.eval_envs)
        if in_place and isinstance(env, GymBatch) and not plan.subprocesses:
            env.between_episodes, self._evaluates_at_boundaries = self._evaluate_if_due, False
        self._evaluated_at = self._considered_at = 0
        self._budget = EvalBudget(config)
        self._evaluation: Evaluation | None = None
        self.last_score: float | None = None
        self.best_score: float | None = None

        self.saved: Path | None = None
        self._saved_at, self._cadence = -1, Cadence()
        self._logged_at, self._logged_clock = 0, time.monotonic()

    @property
    def steps(self) -> int:
        """Environment steps done."""
        return self._collector.steps

    def run(self, callbacks: Sequence[Callback]) -> None:
        """Train until the steps are done, a signal comes, or a callback says to stop."""
        try:
            self._open()
            if self.steps >= self._config.last_step:
                self._evaluate()
                self._save()
            self._iterate(callbacks)
            if self._saved_at < self.steps:
                self._save()
        except RunError as error:
            raise RunError(f"Stopped at step {self.steps}: {error}.{self._fallback()}") from error
        except Exception as error:
            error.add_note(f"tfddpg stopped at step {self.steps}.{self._fallback()}")
            raise
        finally:
            self._log.close()

    def _iterate(self, callbacks: Sequence[Callback]) -> None:
        config, agent = self._config, self._agent
        bar = ProgressBar(self.steps, config.steps, shown=config.progress)
        try:
            going = True
            while going and self.steps < config.last_step and not self._stop():
                before, self._evaluation, metrics = self.steps, None, {}
                self._collector.feed(agent)
                now = self.trained.time_step = self.steps
                done = now >= config.last_step
                if crossed(config.log_every, before, now) or done:
                    metrics = self._log_metrics()
                if done and self._evaluated_at < now:
                    self._evaluate()
                elif self._evaluates_at_boundaries:
                    self._evaluate_if_due()
                if self._clips and crossed(config.video_every, before, now):
                    self._log.picture(now, "clip", self._clips.film(agent.policy))
                if self._cadence.is_due(config, before, now):
                    self._save()
                elif crossed(WRITE_AHEAD_EVERY, before, now):
                    self._plan.writer.write_ahead(agent.chunks())
                bar.show(now, self._episodes.recent_return, self.last_score)
                progress = Progress(
                    now, self._episodes.take(), metrics, self._evaluation, self.trained
                )
                for callback in callbacks:
                    answer = callback(progress)
                    going &= answer is None or bool(answer)
        finally:
            bar.close()

    def _parts(self) -> dict[str, Stateful]:
        own: dict[str, Stateful] = {"collector": self._collector, "episodes": self._episodes}
        return self._agent.parts() | own | {"loop": self}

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
                for name, state in plan.init_from.states.items():
                    self._agent.parts()[name].restore(state)
            self._log.restore(State())
            self._collector.begin()
            self._save()
        plan.writer.describe(plan.identity)
        self._log.open(self.steps)
        if self.steps == 0:
            self._log.graph(self._agent.graph())
        if self.steps == 0 or plan.changes:
            names = {"algorithm": plan.identity.algorithm, "env": plan.identity.env}
            self._log.settings(self.steps, names | plan.identity.config)
        if plan.changes and self.steps:
            self._save()  # so that the changes outlive a kill
        self.trained.time_step = self.steps
        self._logged_at, self._logged_clock = self.steps, time.monotonic()

    def _fallback(self) -> str:
        return f" The last good checkpoint is {self.saved}." if self.saved else ""

    def _log_metrics(self) -> dict[str, float]:
        clock = time.monotonic()
        speed = (self.steps - self._logged_at) / (clock - self._logged_clock)
        self._logged_at, self._logged_clock = self.steps, clock
        metrics = self._agent.metrics() | {"steps_per_second": speed}
        self._log.scalars(self.steps, metrics)
        if isinstance(self._agent, Exhibitor):
            show(self._log, self.steps, self._agent.exhibits())
        return metrics

    def _evaluate_if_due(self) -> None:
        steps = self.steps
        if crossed(self._config.eval_every, self._considered_at, steps):
            if self._budget.allows(steps, self._episodes.mean_length(steps)):
                self._evaluate()
            else:
                self._considered_at = steps

    def _evaluate(self) -> None:
        if self._evaluator is None:
            return
        policy = self._agent.policy
        try:
            result = self._evaluator.run(policy, self._stop)
        except RunError as error:
            raise RunError(f"in evaluation, {error}") from error
        if result is None:
            return
        self._evaluation, self._evaluated_at, self._considered_at = result, self.steps, self.steps
        self._budget.spend(sum(result.lengths))
        self.last_score = score = result.score(self._config)
        self._log.scalars(self.steps, evaluation_points(result, self._teams))
        if self.best_score is None or score > self.best_score:
            self._plan.writer.save_best(self._plan.identity, self.steps, policy.state(), score)
            self.best_score = score

    def _save(self) -> None:
        began = time.monotonic()
        states = {name: part.state() for name, part in self._parts().items()}
        plan, keep = self._plan, self._config.keep_checkpoints
        self.saved = plan.writer.save(plan.identity, self.steps, states, keep)
        self._saved_at = self.steps
        self._cadence.saved(time.monotonic() - began)

    def state(self) -> State:
        """When it last evaluated, and how far the log had come."""
        meta = {"evaluated_at": self._evaluated_at, "last_score": self.last_score}
        meta |= {"considered_at": self._considered_at}
        return State(
            meta=meta | {"budget": self._budget.state().meta, "log": self._log.state().meta}
        )

    def restore(self, state: State) -> None:
        """Go on from `state`, dropping what was logged after it."""
        self._evaluated_at, self.last_score = state.meta["evaluated_at"], state.meta["last_score"]
        self._considered_at = state.meta.get("considered_at", self._evaluated_at)
        self._budget.restore(State(meta=state.meta.get("budget", {})))
        self._log.restore(State(meta=state.meta["log"]))
