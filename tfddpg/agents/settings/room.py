"""Whether the observations of a rollout fit in memory."""

import math

from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.errors import InputError
from tfddpg.core.machine import device_budget, gigabytes, memory_budget
from tfddpg.core.spec import EnvSpec
from tfddpg.nn.inputs import Preprocessor


def require_steps_fit(config: AlgorithmConfig, spec: EnvSpec) -> None:
    """Refuse a run whose observations do not fit in memory, for one step or for one rollout."""
    raw = kept = 0
    for group in spec.groups:
        players = 1 if spec.turns else len(group.players)
        leaves = group.observation.leaves.values()
        raw += players * sum(leaf.size * (1 if leaf.dtype == "uint8" else 4) for leaf in leaves)
        columns = Preprocessor.of(group, config).columns.values()
        kept += players * sum(
            math.prod(c.shape) * (4 if c.dtype == "float32" else 1) for c in columns
        )
    length = config.rollout_setting
    steps = getattr(config, length, 1) * config.num_envs
    needed, budget = (
        2 * (config.num_envs * raw + steps * kept),
        max(memory_budget(), device_budget()),
    )
    if needed > budget:  # both sides of each step
        raise InputError(
            f"The observations of {length} x num_envs = {steps:,} steps need at least "
            f"{gigabytes(needed)}, but there is memory for {gigabytes(budget)}. In a new run, "
            "lower one of them, or use smaller observations."
        )


def require_pass_fits(config: AlgorithmConfig, spec: EnvSpec, steps: int) -> None:
    """Refuse a rollout of so many steps that the networks cannot run on all of it at once."""
    widest, needed = max((*config.net_arch, *config.critic_widths, 0)), 0
    for group in spec.groups:
        inputs = sum(math.prod(c.shape) for c in Preprocessor.of(group, config).columns.values())
        players = 1 if spec.turns else len(group.players)
        needed += 8 * steps * players * (3 * inputs + widest)  # both sides of a step, and copies
    if needed > device_budget():
        raise InputError(
            f"A rollout of n_steps x num_envs = {steps:,} steps needs about {gigabytes(needed)}, "
            f"but there is memory for {gigabytes(device_budget())}. In a new run, lower one of "
            "them or net_arch, or use smaller observations."
        )
