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
_STICKINESS = "repeat_action_probability"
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


class QuickReset(gym.Wrapper[Any, Any, Any, Any]):
    """Plays the frames that ale-py plays from a seed, but does not load the game again for each.

    ale-py does so only to seed its sticky actions. They are drawn here, from the same numbers.
    """

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        super().__init__(env)
        game: Any = env.unwrapped
        self._ale, self._seed_game = game.ale, game.seed_game
        self._stickiness = self._ale.getFloat(_STICKINESS)
        self._ale.setFloat(_STICKINESS, 0.0)
        game.load_game()
        self._as_loaded = self._ale.cloneState(include_rng=True)
        every, needed = self._ale.getLegalActionSet(), self._ale.getMinimalActionSet()
        self._buttons = every if game.action_space.n == len(every) else needed
        self._rng, self._held = np.random.RandomState(), _NOOP

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self._rng.seed(self._seed_game(seed)[1])
            self._ale.restoreState(self._as_loaded)
        self._held = _NOOP
        return self.env.reset(options=options)

    def _stuck(self, action: int) -> int:
        """The emulator draws a word for each of two players, and so does `random`."""
        if self._rng.random() >= self._stickiness:
            self._held = action
        return self._held

    def frames(self, action: int, count: int) -> float:
        """Play so many without looking at them. Gives what they pay."""
        return float(sum(self._ale.act(self._buttons[self._stuck(action)]) for _ in range(count)))

    def step(self, action: Any) -> Any:
        return self.env.step(self._stuck(int(action)))


class AtariPreprocessing(gym.Wrapper[Any, Any, Any, Any]):
    """Holds each action for `skip` frames, and shows the brighter of the last two.

    An episode begins with a random number of idle frames, and each life with a press of FIRE. The
    step that loses a life says so in its `info`, and the episode goes on. The game must have been
    made with `frameskip=1`.
    """

    def __init__(self, env: gym.Env[Any, Any], config: TaskSettings) -> None:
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
        super().__init__(quick := QuickReset(env))
        self._frames = quick.frames
        self._fires = game.get_action_meanings()[_FIRE] == "FIRE"
        screens = {2: self._ale.getScreenGrayscale, 3: self._ale.getScreenRGB}
        self._screen = screens.get(len(env.observation_space.shape or ()))
        self._lives = 0
        self.tfddpg_extras = (RESTART_KEY,) if config.atari_life_loss else ()

    def _start_life(self) -> float:
        """Many games wait for FIRE. Gives what is paid meanwhile."""
        return sum(self._frames(action, self._skip) for action in (_FIRE, _MOVE) if self._fires)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        seen, info = self.env.reset(seed=seed, options=options)
        idle = self.np_random.integers(1, self._noop_max + 1) if self._noop_max else 0
        self._frames(_NOOP, int(idle))
        self._start_life()
        self._lives = self._ale.lives()
        return self._screen() if self._screen else seen, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        paid = self._frames(int(action), self._skip - 1)  # `step` takes the last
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
