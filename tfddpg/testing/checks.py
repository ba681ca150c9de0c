"""Each check takes an algorithm as `tfddpg.train` does, and raises `AssertionError` if it fails."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from tfddpg.algorithms.registry import config_class, resolve
from tfddpg.core.errors import listed
from tfddpg.envs.adapters.team import Team
from tfddpg.presets import settings_of
from tfddpg.run.datasets.recording import record
from tfddpg.run.evaluate.evaluating import evaluate
from tfddpg.run.export.exporting import export
from tfddpg.run.trained import load
from tfddpg.testing.loops import exported, returns_of
from tfddpg.testing.probes import Choice, Constant, Delayed, Endless, InOtherUnits, Seen, Walk
from tfddpg.testing.runs import (
    ProbeAgent,
    acts,
    differences,
    inputs_for,
    made,
    probe,
    train_briefly,
    values,
)


def _require(holds: object, failure: str) -> None:
    if not holds:
        raise AssertionError(failure)


def _require_near(found: np.ndarray | None, known: list[float], within: float, what: str) -> None:
    if found is not None:
        near = (np.abs(found - known) <= within).all()
        _require(near, f"{what}: expected {known} to within {within}, but got {found.tolist()}.")


def _accepted(algorithm: Any, **settings: Any) -> dict[str, Any]:
    """Those of the settings that the algorithm has."""
    fields = config_class(resolve(algorithm)).model_fields
    return {name: value for name, value in settings.items() if name in fields}


def check_learning(algorithm: Any) -> None:
    """A ladder of probes, on which the first rung that fails says what is broken.

    An algorithm without `values` is checked by its actions alone.
    """
    run = ProbeAgent(algorithm, **_accepted(algorithm, gamma=0.5))
    agent = run.learn(Walk, 300).agent
    for part in {"policy", "weights"} & run.untrained.keys():
        before, now = run.untrained[part].arrays, agent.parts()[part].state().arrays
        learnt = [name for name in before if not name.startswith("value_range/")]
        same = [name for name in learnt if np.array_equal(now[name], before[name])]
        _require(not same, f"Training never changed {listed(same)}.")
    _require_near(run.learn(Constant, 1000).values(0, 0), [1, 1], 0.05, "A constant reward's value")
    _require_near(run.learn(Seen, 1000).values(-1, 1), [-1, 1], 0.05, "Values by observation")
    _require_near(run.learn(Delayed, 1500).values(0, 1), [0.5, 1], 0.05, "A later reward's value")
    policy = run.learn(Choice, 1500).agent.policy
    output = policy.act(inputs_for(policy, -1, 1), policy.initial_memory(2), 0, "greedy")
    (leaves,), discrete = output.actions.values(), policy.spec.solo.action.kind == "Discrete"
    best = [0.0, 1.0] if discrete else [-1.0, 1.0]
    _require_near(leaves[""].reshape(2, -1).T, best, 0.1, "Actions by observation")


def check_time_limits(algorithm: Any) -> None:
    """A time limit is no true end: a reward of 1 for ever is worth 1 / (1 - gamma)."""
    # Under a tight clip of the gradient, a value this large comes the last of its way slowly.
    run = ProbeAgent(algorithm, num_envs=2, **_accepted(algorithm, gamma=0.98, max_grad_norm=None))
    if run.values(0) is None:
        return
    collector, readings = run.learn(Endless, 5000).collector, list[Any]()
    while collector.steps < 7000:  # one reading is noisy
        collector.run_iteration(run.agent)
        readings.append(run.values(0))
    _require_near(np.mean(readings, axis=0), [50], 1, "The value of a task that only time ends")


def check_seeding(algorithm: Any) -> None:
    """The seed decides the first weights and the first steps."""

    def beginning(seed: int) -> dict[str, np.ndarray]:
        run = ProbeAgent(algorithm, seed=seed)
        weights = run.agent.policy.state().arrays.values()
        found = {"weights": np.concatenate([w.ravel() for w in weights])}
        if not run.config.offline:
            (found["steps"],) = run.begin(Walk).collect(20).reward.values()
        return found

    first, again, other = beginning(0), beginning(0), beginning(1)
    for what, own in first.items():
        _require(np.array_equal(own, again[what]), f"One seed gave different first {what}.")
        _require(not np.array_equal(own, other[what]), f"Two seeds gave the same first {what}.")


def check_resuming(algorithm: Any, folder: Path | None = None) -> None:
    """Stops, saves and evaluations change no bit of a run. Both runs stay in a given `folder`."""
    env = probe(Walk, algorithm)
    usual: dict[str, Any] = {"num_envs": 3, "normalize_observations": True, "frame_stack": 2}
    usual |= {"log_every": 60}
    busy = usual | {"checkpoint_every": 70, "eval_every": 90, "eval_episodes": 2}
    with TemporaryDirectory() as scratch:
        unbroken, broken = (Path(folder or scratch, name) for name in ("unbroken", "broken"))
        train_briefly(env, unbroken, 600, algorithm, **usual)
        for stop in (60, 330, 600):
            train_briefly(env, broken, 600, algorithm, _until(stop), **busy)
        changed = differences(unbroken, broken)
    _require(
        not changed,
        f"A resumed run differs from an unbroken one in {listed(changed)}. Keep all that changes "
        "in the learner's weights, optimisers or variables, and take random numbers from the seed.",
    )


def _until(step: int) -> Any:
    return lambda progress: progress.time_step < step


def check_loading(algorithm: Any) -> None:
    """A loaded policy acts as the trained one does, and so does an export of it."""
    seen = np.linspace(-1, 1, 5)[:, None]
    with TemporaryDirectory() as scratch:
        trained = train_briefly(probe(Walk, algorithm), Path(scratch, "run"), 200, algorithm)
        loaded = load(trained.dir)
        same = np.array_equal(acts(trained, seen), acts(loaded, seen))
        _require(same, "A loaded policy acts differently. Is all that it needs in its state?")
        if trained.config.exportable:
            export(trained.dir, "savedmodel", Path(scratch, "policy"), batch_size=50)


def check_one_score(
    algorithm: Any, formats: Sequence[str] = ("savedmodel",), **settings: Any
) -> None:
    """`evaluate`, a loop over `predict`, `record` and exports give the same returns.

    A policy that draws its actions has other random numbers in each, so its means must agree.
    """
    env = probe(Walk, algorithm)
    settings |= {"normalize_observations": True, "frame_stack": 2}
    settings |= {"env_seeding": "each_episode"} if isinstance(made(env), Team) else {}
    if (
        "rules" in config_class(resolve(algorithm)).model_fields
    ):  # an export has no rules to search by
        settings["eval_simulations"] = 0
    with TemporaryDirectory() as scratch:
        agent = train_briefly(env, Path(scratch, "run"), 200, algorithm, **settings)
        draws = agent.config.eval_mode != "greedy"
        episodes = 200 if draws else 4
        rival = str(agent.dir) if agent.config.opponent(agent.policy.spec) else None
        result = evaluate(agent, env, episodes=episodes, opponent=rival)
        found = {"A loop over predict": returns_of(agent, agent.predict, result.seeds)}
        if not agent.policy.spec.team and find_spec("minari"):
            found["record"] = record(agent, Path(scratch, "log"), env, episodes=episodes).returns
        for kind in formats if agent.config.exportable else ():
            written = export(agent.dir, kind, Path(scratch, kind))
            found[f"An export as {kind}"] = returns_of(agent, exported(written), result.seeds)
    for what, returns in found.items():
        gaps = np.subtract(returns, result.returns)
        alike = (
            abs(gaps.mean()) <= 4 * gaps.std() / episodes**0.5 if draws else abs(gaps).max() < 1e-3
        )
        _require(
            alike, f"{what} scores {np.mean(returns):.4g}, and evaluate {result.mean_return:.4g}."
        )


def check_units(algorithm: Any, **settings: Any) -> None:
    """It learns the same, whatever the units of the sensors and the reward.

    It runs with the algorithm's `units_preset`, and requires nothing of one that has none.
    """
    seen = np.linspace(-0.5, 0.5, 9)[:, None]
    preset = settings_of(config_class(resolve(algorithm)).units_preset, lambda _: True)
    if not preset:
        return
    learnt, settings = {}, preset | settings
    for units in (1.0, 0.0, 1.0), (1e7, 3e7, 1e-7), (1e-7, -1e-6, 1e7):

        def walk(discrete: bool, units: tuple[float, float, float] = units) -> InOtherUnits:
            return InOtherUnits(Walk(discrete), *units)

        with TemporaryDirectory() as scratch:
            env, readings = probe(walk, algorithm), walk(False).reading(seen)
            agent = train_briefly(env, Path(scratch, "run"), 150, algorithm, **settings)
            learnt[units] = np.append(acts(agent, readings), values(agent, readings) / units[2])
    usual = learnt.pop((1.0, 0.0, 1.0))
    for (sensor, offset, reward), found in learnt.items():
        _require(
            np.allclose(found, usual, 0.02, 0.05),  # rounding grows where a policy is steep
            f"With a sensor of {offset:g} + {sensor:g} x and rewards times {reward:g}, its actions "
            f"and values are {found.round(3)} in place of {usual.round(3)}.",
        )


CHECKS = (
    check_seeding,
    check_learning,
    check_time_limits,
    check_resuming,
    check_loading,
    check_one_score,
    check_units,
)


def check_algorithm(algorithm: Any) -> None:
    """Run all `CHECKS`."""
    for check in CHECKS:
        check(algorithm)
