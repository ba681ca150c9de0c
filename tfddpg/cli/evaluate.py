"""`tfddpg eval`."""

import contextlib
import ctypes
import json
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TextIO

from tfddpg.cli.stored import Stored
from tfddpg.core.errors import require_new
from tfddpg.run.evaluation import Evaluation, Evaluator, Watcher
from tfddpg.run.opponents import Opponents, Setting
from tfddpg.run.trajectories import InfoMeans, Table
from tfddpg.run.video import Recorder, check_video
from tfddpg.storage.files import aside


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
        ctypes.CDLL(None).fflush(None)
        os.dup2(real, 1)
        os.close(real)


@contextlib.contextmanager
def _new_file(path: Path) -> Iterator[TextIO]:
    """A file that gets its name only once it is whole."""
    try:
        with aside(path).open("w", newline="", encoding="utf-8") as file:
            yield file
        aside(path).rename(path)
    finally:
        aside(path).unlink(missing_ok=True)


def evaluate_run(
    run: str,
    env: str | None,
    assignments: Sequence[str],
    episodes: int,
    seed: int,
    checkpoint: str,
    as_json: bool,
    video: str | None = None,
    opponent: str | None = None,
    policy: str | None = None,
    trajectories: str | None = None,
    info: Sequence[str] = (),
) -> None:
    """Evaluate a stored policy on episodes that neither trained nor picked it."""
    if video:
        check_video(video)
    if trajectories:
        require_new(Path(trajectories))
    stored = Stored(run, checkpoint, assignments, policy)
    with _output_to_stderr(), contextlib.ExitStack() as stack:
        made, player = stored.open(
            env, "eval", stack, **{"render_mode": "rgb_array"} if video else {}
        )
        config, step, others = stored.config, stored.manifest.time_step, None
        if (names := config.opponent(stored.spec) if opponent is None else opponent) is not None:
            teams = config.team_of(stored.spec)
            own = stored.checkpoint, stored.models
            others = Opponents(names, Setting(made, teams, seed, bool(opponent), *own))
        keys = tuple(
            dict.fromkeys([key for text in info for key in text.split(",")] or config.log_info)
        )
        watchers: list[Watcher] = [means := InfoMeans(keys)]
        if trajectories:
            file = stack.enter_context(_new_file(Path(trajectories)))
            watchers.append(table := Table(file, stored.spec, keys))
            stack.callback(table.begun)
        if video:
            watchers.append(stack.enter_context(Recorder(made, video, config.seconds_per_frame)))
        limit, mode = config.eval_max_steps, config.eval_mode
        result = Evaluator([made], episodes, seed, limit, "test", watchers, others, mode, keys).run(
            player
        )
    assert result is not None
    infos = means.means()
    if as_json:
        print(
            json.dumps(
                _summary(result)
                | {"episodes": episodes, "time_step": step}
                | ({"info": infos} if keys else {})
            )
        )
        return
    against = f" against {', '.join(result.by_opponent)}" if result.by_opponent else ""
    print(
        f"Mean return {result.mean_return:.2f} (standard deviation {result.std_return:.2f}) over "
        f"{episodes} episodes of {stored.source.reference}{against}, after {step:,} steps."
    )
    for line in _details(result):
        print(f"  {line}")
    for key, mean in infos.items():
        print(f"  mean of {key}: {'none' if mean is None else format(mean, '.4g')}")


def _details(result: Evaluation) -> Iterator[str]:
    def counted(games: dict[str, int]) -> list[str]:
        return [f"{count} {kind}" for kind, count in games.items()]

    sides = dict(result.outcomes or {})
    for agent, value in result.agent_returns.items():
        yield ", ".join([f"{agent}: {value:.2f}", *counted(sides.pop(agent, {}))])
    for side, games in sides.items():
        yield f"as {side}: {', '.join(counted(games))}"
    for opponent, games in (result.by_opponent or {}).items():
        yield f"against {opponent}: {', '.join(counted(games))}"
    for name, value in (result.exploitability or {}).items():
        yield f"exploitability of {name}: {value:.4f}"


def _summary(result: Evaluation) -> dict[str, object]:
    summary: dict[str, object] = {
        "mean_return": result.mean_return,
        "std_return": result.std_return,
    }
    if result.agent_returns:
        summary |= {"agent_returns": result.agent_returns, "mean_length": result.mean_length}
    if (seats := result.outcomes) and (opponents := result.by_opponent):
        summary |= {
            name: sum(s[name] for s in seats.values()) for name in ("wins", "draws", "losses")
        }
        summary |= {"opponent": ",".join(opponents), "rating": result.rating}
        summary |= {"by_seat": seats, "by_opponent": opponents}
    if result.exploitability:
        summary["exploitability"] = result.exploitability
    return summary
