"""`tfddpg eval`."""

import contextlib
import ctypes
import json
import os
import sys
from collections.abc import Iterator, Sequence

from tfddpg.cli.stored import Stored
from tfddpg.envs.source import name_of
from tfddpg.run.evaluation import Evaluation, Evaluator
from tfddpg.run.opponents import Opponent
from tfddpg.run.video import Recorder, check_video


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
) -> None:
    """Evaluate a stored policy on episodes that neither trained nor picked it."""
    if video:
        check_video(video)
    stored = Stored(run, checkpoint, assignments)
    with _output_to_stderr(), contextlib.ExitStack() as stack:
        made, policy = stored.open(
            env, "eval", stack, **{"render_mode": "rgb_array"} if video else {}
        )
        config, step = stored.config, stored.manifest.time_step
        opponent = opponent or config.opponent(stored.spec)
        other = Opponent(opponent, stored.spec, name_of(made), seed) if opponent else None
        film = (
            stack.enter_context(Recorder(made, video, config.seconds_per_frame)) if video else None
        )
        evaluator = Evaluator([made], episodes, seed, config.eval_max_steps, "test", film, other)
        result = evaluator.run(policy)
    assert result is not None
    if as_json:
        print(json.dumps(_summary(result, opponent) | {"episodes": episodes, "time_step": step}))
        return
    print(
        f"Mean return {result.mean_return:.2f} (standard deviation {result.std_return:.2f}) over "
        f"{episodes} episodes of "
        f"{stored.source.reference}{f' against {opponent}' if other else ''}, after {step:,} steps."
    )
    for agent, value in result.agent_returns.items():
        counts = (result.outcomes or {}).get(agent, {})
        print(f"  {agent}: {value:.2f}", *(f"{n} {name}" for name, n in counts.items()), sep=", ")


def _summary(result: Evaluation, opponent: str | None) -> dict[str, object]:
    summary: dict[str, object] = {
        "mean_return": result.mean_return,
        "std_return": result.std_return,
    }
    if result.agent_returns:
        summary |= {"agent_returns": result.agent_returns, "mean_length": result.mean_length}
    if seats := result.outcomes:
        summary |= {
            name: sum(s[name] for s in seats.values()) for name in ("wins", "draws", "losses")
        }
        summary |= {"opponent": opponent, "by_seat": seats}
    return summary
