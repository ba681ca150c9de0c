"""`tfddpg eval`."""

import contextlib
import ctypes
import json
import os
import shlex
import sys
from collections.abc import Iterator, Sequence

from tfddpg.algorithms.registry import config_class
from tfddpg.core.config_file import read_assignments
from tfddpg.core.errors import InputError, suggestion
from tfddpg.core.spaces import EnvSpec
from tfddpg.envs.source import EnvSource, spec_of
from tfddpg.run.evaluation import Evaluator
from tfddpg.run.models import take_models
from tfddpg.run.plan import stored_env
from tfddpg.run.trained import from_checkpoint
from tfddpg.run.video import Recorder, check_video
from tfddpg.storage.run_folder import RunFolder

_SETTABLE = (
    "env_kwargs",
    "max_episode_steps",
    "eval_max_steps",
    "seconds_per_frame",
    "encoder",
    "device",
)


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
) -> None:
    """Evaluate a stored policy on episodes that neither trained nor picked it."""
    explicit = read_assignments(assignments)
    for name in explicit.keys() - _SETTABLE:
        raise InputError(
            f"eval can set {', '.join(_SETTABLE)}, but not {name}.{suggestion(name, _SETTABLE)} "
            "The policy keeps the settings that it was trained with."
        )
    if video:
        check_video(video)
    stored = RunFolder(run).read(checkpoint, ["policy"])
    manifest = stored.manifest
    with _output_to_stderr(), contextlib.ExitStack() as stack:
        source = EnvSource(env or stored_env(manifest, f"tfddpg eval {shlex.quote(run)}"))
        explicit, models = take_models(explicit, None)
        base = {**manifest.config, "device": "auto"}
        if manifest.env_typed and source.reference != manifest.env:
            base["env_kwargs"] = {}  # they were another constructor's
        config = config_class(manifest.algorithm).layered(base, explicit)
        kwargs = config.env_kwargs | ({"render_mode": "rgb_array"} if video else {})
        made = stack.enter_context(
            contextlib.closing(source.make(kwargs, config.max_episode_steps))
        )
        spec = EnvSpec.from_json(manifest.spaces)
        if not spec.accepts(spec_of(made)):
            raise InputError(
                f"The policy needs {spec}, but {source.reference} has {spec_of(made)}."
            )
        policy = from_checkpoint(stored, models, config.device).policy
        film = (
            stack.enter_context(Recorder(made, video, config.seconds_per_frame)) if video else None
        )
        result = Evaluator([made], episodes, seed, config.eval_max_steps, "test", film).run(policy)
    assert result is not None
    if as_json:
        summary: dict[str, object] = {
            "mean_return": result.mean_return,
            "std_return": result.std_return,
            "mean_length": result.mean_length,
        }
        summary |= {"agent_returns": result.agent_returns} if spec.team else {}
        print(json.dumps(summary | {"episodes": episodes, "time_step": manifest.time_step}))
    else:
        print(
            f"Mean return {result.mean_return:.2f} (standard deviation {result.std_return:.2f}) "
            f"over {episodes} episodes of {source.reference}, after {manifest.time_step:,} steps."
        )
        for agent, value in result.agent_returns.items():
            print(f"  {agent}: {value:.2f}")
