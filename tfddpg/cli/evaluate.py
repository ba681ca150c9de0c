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
from tfddpg.envs.gym_spaces import spec_of
from tfddpg.envs.source import EnvSource
from tfddpg.run.evaluation import Evaluator
from tfddpg.run.models import take_models
from tfddpg.run.plan import stored_env
from tfddpg.run.trained import from_checkpoint
from tfddpg.storage.run_folder import RunFolder

_SETTABLE = ("env_kwargs", "max_episode_steps", "eval_max_steps", "encoder", "device")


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
) -> None:
    """Evaluate a stored policy on episodes that neither trained nor picked it."""
    explicit = read_assignments(assignments)
    for name in explicit.keys() - _SETTABLE:
        raise InputError(
            f"eval can set {', '.join(_SETTABLE)}, but not {name}.{suggestion(name, _SETTABLE)} "
            "The policy keeps the settings that it was trained with."
        )
    stored = RunFolder(run).read(checkpoint, ["policy"])
    manifest = stored.manifest
    with _output_to_stderr():
        source = EnvSource(env or stored_env(manifest, f"tfddpg eval {shlex.quote(run)}"))
        explicit, models = take_models(explicit, None)
        base = {**manifest.config, "device": "auto"}
        if manifest.env_typed and source.reference != manifest.env:
            base["env_kwargs"] = {}  # they were another constructor's
        config = config_class(manifest.algorithm).layered(base, explicit)
        with contextlib.closing(source.make(config.env_kwargs, config.max_episode_steps)) as made:
            spec = EnvSpec.from_json(manifest.spaces)
            if not spec.accepts(spec_of(made)):
                raise InputError(
                    f"The policy needs {spec}, but {source.reference} has {spec_of(made)}."
                )
            policy = from_checkpoint(stored, models, config.device).policy
            result = Evaluator(made, episodes, seed, config.eval_max_steps, "test").run(policy)
    assert result is not None
    if as_json:
        summary = {"mean_return": result.mean_return, "std_return": result.std_return}
        print(json.dumps(summary | {"episodes": episodes, "time_step": manifest.time_step}))
    else:
        print(
            f"Mean return {result.mean_return:.2f} (standard deviation {result.std_return:.2f}) "
            f"over {episodes} episodes of {source.reference}, after {manifest.time_step:,} steps."
        )
