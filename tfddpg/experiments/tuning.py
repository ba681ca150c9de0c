"""`tfddpg tune`."""

import json
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from operator import eq
from typing import Any

import numpy as np
import optuna
from optuna.trial import TrialState

from tfddpg.algorithms.registry import config_class, resolve
from tfddpg.core.arguments import ARGUMENT_SETTINGS, same
from tfddpg.core.errors import InputError, RunError, notice, say
from tfddpg.core.paths import from_here, quoted, shown, user_path
from tfddpg.core.seeding import derive
from tfddpg.core.settings import merge
from tfddpg.envs.adapters.instance import name_of, spec_of
from tfddpg.envs.task import Task
from tfddpg.experiments.job import Job
from tfddpg.experiments.jobs import run_jobs
from tfddpg.experiments.search_spaces import Space
from tfddpg.experiments.seeds import MOST_SEEDS, train_seeds
from tfddpg.experiments.study import keeps_limits, last_score, mend_journal, open_study
from tfddpg.run import resolver
from tfddpg.run.settings import explicit_settings
from tfddpg.storage.files import publish_file
from tfddpg.storage.lock import Lock, wait_until_free
from tfddpg.storage.run_folder import JOURNAL, TRIALS, default_folder

WINNER = "best.yaml"
EVALUATIONS = 5
_OWN_RUN = re.compile(rf"{TRIALS}/[0-9]+|winner-[0-9]+/seed[0-9]+")
_QUIET = {"progress": False, "keep_checkpoints": 1}


class Tuning:
    """Everything is checked as it is made. Trial 0 has the settings that the task gets anyway.

    Args:
        space: The user's own, in place of the algorithm's.
        width, address: As `run_jobs` takes them.
    """

    @from_here()
    def __init__(
        self,
        algorithm: str,
        env: str | None,
        folder: str | None,
        settings: Mapping[str, Any],
        space: Mapping[str, Any] | None,
        width: int | None,
        address: str | None,
    ) -> None:
        self._algorithm, algorithm = algorithm, resolve(algorithm)
        kind, explicit = config_class(algorithm), explicit_settings(algorithm, settings)
        if kind.offline and not env:
            raise InputError("Tuning compares evaluations, so it needs --env beside the log.")
        self._env = env or kind.default_env
        self._where = width, address
        with ExitStack() as stack:
            task = Task(self._env, stack)
            self._config = config = resolver.resolve(algorithm, task, explicit).config
            made = task.first(config)
            config.check(spec_of(made), name_of(made))
        source = task.source
        if explicit.get("eval_every") == 0:
            raise InputError("Tuning compares evaluations, so it needs eval_every above 0.")
        if config.steps is None:
            raise InputError("Tuning compares trials of equal length, so it needs --steps.")
        if space is None:
            space = {n: x for n, x in config.usual_search_space().items() if n not in explicit}
        self._space, self._explicit = Space(space, config), explicit
        for name in self._space.distributions:
            outer, _, inner = name.partition(".")
            if outer in explicit and (
                not inner or inner.partition(".")[0] in (explicit[outer] or ())
            ):
                raise InputError(
                    f"{name} is both set and in the search space. Leave one of them out."
                )
        self._rungs = {"eval_every": explicit.get("eval_every") or -(-config.steps // EVALUATIONS)}
        usual = default_folder(algorithm, str(source.reference), config.seed)
        self.folder = user_path(folder or usual.with_name(f"{usual.name}-tune"))
        self._identity = {"algorithm": algorithm, "env": source.reference, "space": space}
        self._identity |= explicit

    def run(self, trials: int, fresh_seeds: int) -> None:
        """Go on until that many trials have ended, then train the winner anew."""
        folder = self.folder
        if folder.is_file() or (
            folder.exists() and not (folder / JOURNAL).exists() and any(folder.glob("[!.]*"))
        ):
            raise InputError(
                f"{shown(folder)} is in use, and holds no study. Choose another --dir."
            )
        with ExitStack() as stack:
            try:
                folder.mkdir(parents=True, exist_ok=True)
                stack.callback(Lock(folder).release)
            except OSError as error:
                raise InputError(f"Cannot write to {shown(folder)}: {error.strerror}.") from None
            for run in folder.glob("*/*/"):  # runs outlive a killed study by an iteration
                if _OWN_RUN.fullmatch(run.relative_to(folder).as_posix()):
                    wait_until_free(run)
            mend_journal(folder)
            self._study = study = open_study(folder)
            self._begin_or_check()
            say(f"Tuning {', '.join(self._space.distributions)} in {shown(folder)}", sys.stdout)
            left = trials - sum(trial.state.is_finished() for trial in study.trials)
            for job, _ in run_jobs(self._jobs(trials), left, *self._where, self._config.device):
                self._conclude(job)
            if not study.get_trials(states=[TrialState.COMPLETE]):
                raise RunError(
                    "no trial got to its end, as said above. Mend that, and use a new --dir."
                )
            self._crown(study.best_trial, fresh_seeds)

    def _begin_or_check(self) -> None:
        ours, study = json.loads(json.dumps(self._identity)), self._study
        if not study.trials:
            study.set_user_attr("identity", ours)
            study.enqueue_trial(self._space.params(self._config.to_json()))
        stored = study.user_attrs["identity"]
        if changed := [
            name
            for name in stored | ours
            if not (same if name in ARGUMENT_SETTINGS else eq)(stored.get(name), ours.get(name))
        ]:
            raise InputError(
                f"{shown(self.folder)} holds a study with another {', '.join(changed)}, "
                "whose trials would not compare. Give what it had, or choose another --dir."
            )

    def _jobs(self, trials: int) -> Iterator[Job]:
        """The trials that a kill or a signal left, and then new ones."""
        study, wanted = self._study, self._space.distributions
        for trial in study.get_trials(states=[TrialState.RUNNING]):
            if trial.params.keys() == wanted.keys():
                yield self._job(trial.number, trial.params)
            else:
                study.tell(trial.number, state=TrialState.FAIL)
        while (number := sum(t.state != TrialState.WAITING for t in study.trials)) < trials:
            seed = derive(self._config.seed, "tune", number) >> 32
            study.sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=5)
            asked = study.ask(wanted)
            yield self._job(asked.number, asked.params)

    def _job(self, number: int, params: Mapping[str, Any]) -> Job:
        own = {"seed": self._config.seed + 2 * MOST_SEEDS + number}
        settings = merge(_QUIET, self._explicit, self._rungs, self._space.settings(params), own)
        run, trial = self.folder / TRIALS / str(number), (str(self.folder), number)
        return Job(f"trial {number}", self._algorithm, self._env, str(run), settings, trial)

    def _conclude(self, job: Job) -> None:
        assert job.trial
        if not (trial := self._study.trials[job.trial[1]]).state.is_finished():
            trial = self._study.tell(trial.number, state=TrialState.FAIL)
        result = (
            f"{trial.value:.4g}" if trial.state == TrialState.COMPLETE else trial.state.name.lower()
        )
        tried = self._space.settings(trial.params).items()
        shown = " ".join(f"{n}={x:.3g}" if isinstance(x, float) else f"{n}={x}" for n, x in tried)
        say(f"Trial {trial.number}: {result}, with {shown}", sys.stdout)

    def _crown(self, best: optuna.trial.FrozenTrial, count: int) -> None:
        settings = merge(self._explicit, self._space.settings(best.params))
        first, file = settings.pop("seed", 0) + MOST_SEEDS, self.folder / WINNER
        lines = [f"# The settings of trial {best.number}, for --config."]
        lines += [f"{name}: {json.dumps(value)}" for name, value in settings.items()]
        publish_file(file, "\n".join([*lines, ""]).encode())
        say(f"Trial {best.number} is the best, with {best.value:.4g}.", sys.stdout)
        if count:
            runs, seeds = self.folder / f"winner-{best.number}", range(first, first + count)
            notice(f"training it again on fresh seeds, in {shown(runs)}.")
            given = _QUIET | self._rungs | settings
            train_seeds(self._algorithm, self._env, runs, given, seeds, *self._where)
            scores = [last_score(runs / f"seed{seed}") for seed in seeds]
            say(
                f"On fresh seeds it scores {np.mean(scores):.4g} (by seed: "
                f"{', '.join(f'{score:.4g}' for score in scores)}). Expect that score, since the "
                "best of many trials was also lucky.",
                sys.stdout,
            )
            if unsafe := sum(not keeps_limits(runs / f"seed{seed}") for seed in seeds):
                say(f"It breaks cost_limit on {unsafe} of those seeds.", sys.stdout)
        command = ["tfddpg", "train", self._algorithm, "--env", self._env, "--config", shown(file)]
        command += ["--dir", f"{shown(self.folder)}-winner-{best.number}"]
        say(f"To use it: {quoted(*command)}", sys.stdout)
