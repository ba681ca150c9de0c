"""Action masks that a wrapper takes out of the observation, or flattens into it."""

from typing import Any

import gymnasium as gym

from tfddpg.core.masks import MASK_KEY, mask_in
from tfddpg.envs.adapters.layers import wrappers_of
from tfddpg.envs.adapters.repeat import mask_method


class MaskTap(gym.Wrapper[Any, Any, Any, Any]):
    """Lies beneath such a wrapper, and offers the last observation's mask as `action_masks()`."""

    _mask: Any = None

    def _noted(self, result: Any) -> Any:
        self._mask = mask_in(result[0])
        return result

    def reset(self, **arguments: Any) -> Any:
        return self._noted(self.env.reset(**arguments))

    def step(self, action: Any) -> Any:
        return self._noted(self.env.step(action))

    def action_masks(self) -> Any:
        """The mask."""
        return self._mask


def shows_a_mask(space: Any) -> bool:
    """Whether an observation space has a mask where it is looked for."""
    return isinstance(space, gym.spaces.Dict) and MASK_KEY in space.spaces


def hiding_wrapper(env: gym.Env[Any, Any]) -> Any:
    """The wrapper that hides a mask which is not offered in another way, or None."""
    if not isinstance(env, gym.Wrapper) or shows_a_mask(env.observation_space) or mask_method(env):
        return None
    return next((x for x in wrappers_of(env) if shows_a_mask(x.env.observation_space)), None)


def tap_masks(env: gym.Env[Any, Any], on: bool) -> None:
    """Put a `MaskTap` in or take it out. None goes in if a wrapper changes what actions mean."""
    for layer in list(wrappers_of(env)):
        if not on and isinstance(layer.env, MaskTap):
            layer.env = layer.env.env
    if on and (hiding := hiding_wrapper(env)) and hiding.env.action_space == env.action_space:
        above = list(wrappers_of(env))
        if not any(isinstance(x, gym.ActionWrapper) for x in above[: above.index(hiding) + 1]):
            hiding.env = MaskTap(hiding.env)
