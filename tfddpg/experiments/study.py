"""A study on disk, and one trial of it. Optuna's journal file lets several processes share it."""

from pathlib import Path
from typing import Any

import optuna
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage
from optuna.trial import TrialState

from tfddpg.core.errors import InputError, notice
from tfddpg.run.progress import Progress
from tfddpg.run.training import train
from tfddpg.storage.run_folder import JOURNAL, RunFolder


def open_study(folder: Path) -> optuna.Study:
    """The one in a folder, which is begun if there is none."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    path = str(folder / JOURNAL)
    # Optuna's usual lock is a symbolic link, which many shares and drives cannot hold.
    lock = JournalFileOpenLock(path)
    try:
        return optuna.create_study(
            study_name="tfddpg",
            storage=JournalStorage(JournalFileBackend(path, lock)),
            direction="maximize",
            pruner=optuna.pruners.MedianPruner(n_startup_trials=4, n_warmup_steps=2),
            load_if_exists=True,
        )
    except (ValueError, KeyError) as error:
        raise InputError(
            f"{folder / JOURNAL} is damaged ({error}). Restore it, or choose another --dir."
        ) from None


def mend_journal(folder: Path) -> None:
    """Clear away what a kill left: half a line, and Optuna's lock. It needs the folder's lock."""
    (folder / f"{JOURNAL}.lock").unlink(missing_ok=True)
    if (folder / JOURNAL).exists():
        with (folder / JOURNAL).open("r+b") as file:
            file.truncate(file.read().rfind(b"\n") + 1)


def last_score(run: str | Path) -> float:
    """What a run's last evaluation scored."""
    score: float = RunFolder(run).newest(["loop"]).states["loop"].meta["last_score"]
    return score


def keeps_limits(run: str | Path) -> bool:
    """Whether a run's last evaluation was within any `cost_limit`."""
    return bool(RunFolder(run).newest(["loop"]).states["loop"].meta.get("keeps_limits", True))


def run_trial(
    home: str, number: int, algorithm: str, env: str | None, run: str, settings: dict[str, Any]
) -> None:
    """Train or resume the trial's run, and stop it early if it lags behind the median.

    With limits, a low return may be what keeps them. So none is stopped early, and one that ends
    beyond a limit cannot win.
    """
    study = open_study(Path(home))
    trial = optuna.Trial(study, number)  # in a journal of one study, the number is the id too
    pruned = False

    def report(progress: Progress) -> bool:
        nonlocal pruned
        config = progress.agent.config
        rung = progress.time_step // config.eval_interval
        if config.limits:
            return True
        if progress.evaluation and rung not in study.trials[number].intermediate_values:
            trial.report(progress.evaluation.score(config), rung)
            pruned = progress.time_step < config.last_step and trial.should_prune()
        return not pruned

    train(algorithm, env, dir=run, config=settings, callback=report)
    if is_unsafe := not keeps_limits(run):
        notice(f"trial {number} breaks cost_limit, so it cannot win.")
    if pruned or is_unsafe:
        study.tell(number, state=TrialState.PRUNED)
    else:
        study.tell(number, last_score(run))
