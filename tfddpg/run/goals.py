"""Finding out whether an environment has goals that hindsight replay can relabel."""

from itertools import takewhile
from typing import Any

import gymnasium as gym
import numpy as np

from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.errors import InputError, brief, notice
from tfddpg.core.seeding import generator
from tfddpg.data.hindsight import OfGoals
from tfddpg.envs.adapters.goal_check import GOALS
from tfddpg.envs.adapters.instance import EnvInstance, name_of, spec_of
from tfddpg.envs.adapters.layers import wrappers_of
from tfddpg.envs.adapters.normalising import is_indifferent
from tfddpg.envs.adapters.team import Team
from tfddpg.envs.adapters.vector import VectorView
from tfddpg.nn.inputs import image_leaves

_ENDING = "compute_terminated"
_OFF = "To learn without hindsight, set her=false."


def _lacks(env: EnvInstance) -> str | None:
    if isinstance(env, Team):
        return "it has several agents"
    if missing := [key for key in GOALS if key not in spec_of(env).solo.observation.parts]:
        return f"its observation has no {' and no '.join(missing)}"
    inside = isinstance(env.unwrapped, VectorView) and env.unwrapped.has_inside("compute_reward")
    found = inside or env.has_wrapper_attr("compute_reward")
    return None if found else "it has no method compute_reward"


def _misfit(env: EnvInstance, config: AlgorithmConfig) -> str | None:
    if not isinstance(env, Team) and isinstance(env.unwrapped, VectorView):
        return (
            "it is a vector environment, whose compute_reward is out of reach. Pass a function "
            "that makes one environment, with num_envs"
        )
    observation = spec_of(env).solo.observation
    achieved, desired = (observation.parts[key] for key in GOALS)
    if {achieved.kind, desired.kind} - {"Box", "MultiBinary"} or achieved.shape != desired.shape:
        return f"its goals should be Boxes of one shape, and are {achieved} and {desired}"
    return "its goals are images" if {*GOALS} & {*image_leaves(observation, config)} else None


def _between(env: EnvInstance) -> list[Any]:
    """The wrappers around whatever has `compute_reward` that may change rewards or goals."""
    outside = takewhile(lambda layer: not hasattr(layer, "compute_reward"), wrappers_of(env))
    return [x for x in outside if not (is_indifferent(x) or isinstance(x, gym.ActionWrapper))]


def _pays_otherwise(env: EnvInstance, config: AlgorithmConfig) -> str | None:
    """Why a step's reward is not that of `compute_reward`, by the way that the task is built."""
    if config.action_repeat > 1:
        return "with action_repeat a step earns several rewards, of which it can work out only one"
    changing = [
        type(layer).__name__ for layer in _between(env) if isinstance(layer, gym.RewardWrapper)
    ]
    if changing and getattr(config, "her_extra_reward", False):
        return f"{changing[0]} changes the rewards that compute_reward gives"
    return None


def hindsight_settings(env: EnvInstance, config: AlgorithmConfig) -> dict[str, Any]:
    """The setting that turns hindsight on in a new run, unless the user has decided."""
    if getattr(config, "her", False) and not _lacks(env) and (why := _pays_otherwise(env, config)):
        raise InputError(f"Hindsight replay would learn wrong rewards: {why}. {_OFF}")
    checks = {"her_checks_rewards": True} if _between(env) else {}
    if getattr(config, "her", False) and config.preset not in ("sb3", "ported"):
        return checks
    undecided = "her" in type(config).model_fields.keys() - config.model_fields_set
    if not undecided or config.offline or _lacks(env):
        return {}
    if config.preset in ("sb3", "ported"):
        notice("this task has goals, but Stable-Baselines3 relabels none unasked. her=true would.")
    elif misfit := _misfit(env, config) or _pays_otherwise(env, config):
        notice(f"this task has goals, but hindsight replay stays off: {misfit}.")
    else:
        notice(f"this task has goals, so hindsight replay is on (her=true). {_OFF}")
        return {"her": True} | checks
    return {}


class GoalReward:
    """An environment's `compute_reward` for [N, size] goals. It is tried on a batch at once.

    Attributes:
        ends: The same for its `compute_terminated`, if reaching a goal ends the task.
    """

    def __init__(self, env: Any, config: AlgorithmConfig) -> None:
        if problem := _lacks(env) or _misfit(env, config):
            raise InputError(
                "her=true needs an environment with achieved_goal, desired_goal and compute_reward,"
                f" which {name_of(env)} is not: {problem}. {_OFF}"
            )
        self._compute = env.get_wrapper_attr("compute_reward")
        self._leaf = spec_of(env).solo.observation.parts[GOALS[0]]
        if problem := self._fails_on_a_batch():
            raise InputError(
                f"Hindsight replay calls compute_reward(achieved_goal, desired_goal, info) with a "
                f"batch of goals and a list of empty infos, but that of {name_of(env)} {problem}. "
                f"Write it for arrays, as with np.linalg.norm(a - b, axis=-1). {_OFF}"
            )
        follows = getattr(config, "her_terminated", False)
        self.ends = self._ending(env) if follows and env.has_wrapper_attr(_ENDING) else None

    def _ending(self, env: Any) -> OfGoals | None:
        """Gymnasium-Robotics writes that method for one goal at a time."""
        terminated = env.get_wrapper_attr(_ENDING)

        def ends(achieved: np.ndarray, desired: np.ndarray) -> np.ndarray:
            pairs = zip(self._shaped(achieved), self._shaped(desired), strict=True)
            return np.array([terminated(*pair, {}) for pair in pairs], bool).reshape(-1)

        try:
            return ends if ends(*self._trial_goals()).any() else None
        except NotImplementedError:
            return None
        except Exception as error:  # the user's code may raise anything
            raise InputError(
                f"Hindsight replay calls {_ENDING}(achieved_goal, desired_goal, info) with an "
                f"empty info, but that of {name_of(env)} raised {brief(error, 200)}. Have it say "
                "from the two goals alone whether reaching one ends the task, or set "
                "her_terminated=false."
            ) from error

    def _shaped(self, goals: np.ndarray) -> np.ndarray:
        return goals.reshape(-1, *self._leaf.shape).astype(self._leaf.dtype)

    def __call__(self, achieved: np.ndarray, desired: np.ndarray) -> np.ndarray:
        infos: list[dict[str, Any]] = [{} for _ in range(len(achieved))]
        return np.asarray(
            self._compute(self._shaped(achieved), self._shaped(desired), infos), float
        )

    def _trial_goals(self) -> tuple[np.ndarray, np.ndarray]:
        """Their number is none of a goal's own lengths, and every second one is reached."""
        leaf, count = self._leaf, max(self._leaf.shape, default=1) + 3
        low = np.where(leaf.low > -1e6, leaf.low, np.minimum(leaf.high, 1) - 2)
        high = np.where(leaf.high < 1e6, leaf.high, low + 2)
        drawn = generator(0, "goals").uniform(low, high, (2, count, *leaf.shape))
        achieved, desired = map(self._shaped, drawn if leaf.dtype[0] == "f" else drawn.round())
        desired[::2] = achieved[::2]
        return achieved, desired

    def _fails_on_a_batch(self) -> str | None:
        achieved, desired = self._trial_goals()
        count = len(achieved)
        try:
            together = self(achieved, desired)
        except Exception as error:  # the user's code may raise anything
            return f"raised {brief(error, 200)}"
        if together.shape != (count,):
            return f"gave the shape {together.shape} for {count} goals, in place of ({count},)"
        try:
            pairs = zip(achieved, desired, strict=True)
            singly = np.ravel([self._compute(*pair, {}) for pair in pairs]).astype(float)
        except Exception:  # it takes only batches, which is all that is needed
            return None
        alike = singly.shape == together.shape and np.allclose(together, singly, 1e-4, 1e-6, True)
        return None if alike else "gave other rewards for a batch than for its goals one by one"
