"""The standard preprocessing of Atari games (Mnih et al. 2015), as far as it concerns the game.

Frames stay as the game draws them. The policy greys, shrinks and stacks them, so `predict` and
exports take the game's own frames.
"""

from typing import Any

import gymnasium as gym
import numpy as np

from tfddpg.core.errors import InputError, brief
from tfddpg.core.records import RESTART_KEY
from tfddpg.core.run_settings import TaskSettings
from tfddpg.envs.providers import is_atari

FRAME_SKIP = 4
_NOOP, _FIRE, _MOVE = range(3)
#: What a game gets, whatever the preset. An episode there lasts at most 108,000 frames.
SCREEN = {
    "atari_preprocessing": True,
    "greyscale": True,
    "resize": (84, 84),
    "frame_stack": 4,
    "eval_max_steps": 27_000,
}


def require_game(env_id: str | None) -> None:
    """Refuse `atari_preprocessing` for anything else."""
    if not (env_id and is_atari(env_id)):
        raise InputError(
            "atari_preprocessing needs an Atari game that is named by its id, as in --env "
            f"ALE/Pong-v5, but got {env_id or 'an object or a function'}."
        )


class AtariPreprocessing(gym.Wrapper[Any, Any, Any, Any]):
    """Holds each action for `skip` frames, and shows the brighter of the last two.

    An episode begins with a random number of idle frames, and each life with a press of FIRE. The
    step that loses a life says so in its `info`, and the episode goes on. The game must have been
    made with `frameskip=1`.
    """

    def __init__(self, env: gym.Env[Any, Any], config: TaskSettings) -> None:
        super().__init__(env)
        game: Any = env.unwrapped
        skip = config.env_kwargs.get("frameskip", FRAME_SKIP)
        if not isinstance(env.action_space, gym.spaces.Discrete):
            raise InputError("atari_preprocessing needs discrete actions. Set it to false.")
        if type(skip) is not int or skip < 1 or config.action_repeat > 1:
            raise InputError(
                "With atari_preprocessing, an action is held for env_kwargs.frameskip frames. Give "
                f"that as one whole number, and no action_repeat. They are {brief(skip)} and "
                f"{config.action_repeat}."
            )
        self._ale, self._skip, self._noop_max = game.ale, skip, config.atari_noop_max
        every, needed = self._ale.getLegalActionSet(), self._ale.getMinimalActionSet()
        self._buttons = every if env.action_space.n == len(every) else needed
        self._fires = game.get_action_meanings()[_FIRE] == "FIRE"
        screens = {2: self._ale.getScreenGrayscale, 3: self._ale.getScreenRGB}
        self._screen = screens.get(len(env.observation_space.shape or ()))
        self._lives = 0
        self.tfddpg_extras = (RESTART_KEY,) if config.atari_life_loss else ()

    def _hold(self, action: int) -> float:
        """All frames of an action but the last, which the environment's own step takes."""
        return float(sum(self._ale.act(self._buttons[action]) for _ in range(self._skip - 1)))

    def _start_life(self) -> float:
        """Many games wait for FIRE. Gives what is paid meanwhile."""
        held = [_FIRE] * self._skip + [_MOVE] * self._skip if self._fires else []
        return float(sum(self._ale.act(self._buttons[action]) for action in held))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        seen, info = self.env.reset(seed=seed, options=options)
        idle = self.np_random.integers(1, self._noop_max + 1) if self._noop_max else 0
        for _ in range(idle):
            self._ale.act(self._buttons[_NOOP])
        self._start_life()
        self._lives = self._ale.lives()
        return self._screen() if self._screen else seen, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        paid = self._hold(int(action))
        before = self._screen() if self._screen and self._skip > 1 else None
        seen, reward, ended, cut, info = self.env.step(action)
        lost, self._lives = 0 < self._ale.lives() < self._lives, self._ale.lives()
        if lost and not (ended or cut):
            paid += self._start_life()
        seen = seen if before is None else np.maximum(before, seen, out=before)
        return seen, paid + float(reward), ended, cut, info | {RESTART_KEY: lost}


class SignReward(gym.RewardWrapper[Any, Any]):
    """Pays -1, 0 or 1."""

    def reward(self, reward: Any) -> float:
        return float(np.sign(reward))
