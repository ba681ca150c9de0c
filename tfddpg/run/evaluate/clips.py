"""Short films of the policy for TensorBoard, while it trains."""

import io

import numpy as np

from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.interfaces import Policy
from tfddpg.core.spaces import Arrays
from tfddpg.envs.adapters.instance import EnvInstance
from tfddpg.envs.source import between_held_steps
from tfddpg.run.evaluate.evaluator import Evaluator
from tfddpg.run.evaluate.video import frame_of, seconds_per_frame

MOST_FRAMES, WIDEST = 300, 320


class Clips:
    """Each is the start of the same episode, on an environment that does nothing else."""

    draws = True

    def __init__(self, env: EnvInstance, config: AlgorithmConfig) -> None:
        self._env, self._frames = env, list[np.ndarray]()
        self._seconds = seconds_per_frame(env, config.seconds_per_frame)
        between_held_steps(env, self.begun)
        limit = config.eval_max_steps
        self._evaluator = Evaluator(
            [env],
            1,
            config.seed,
            limit,
            "clip",
            [self],
            mode=config.eval_mode,
            seeding=config.env_seeding,
        )

    def begun(self) -> None:
        """Add a frame."""
        frame = frame_of(self._env)
        stride = -(-max(frame.shape) // WIDEST)
        self._frames.append(frame[::stride, ::stride].copy())

    def stepped(self, *_: object) -> None:
        """Add a frame."""
        self.begun()

    def film(self, policy: Policy, statistics: Arrays) -> bytes:
        """A GIF."""
        import imageio.v2 as imageio

        self._frames, file = [], io.BytesIO()
        self._evaluator.run(policy, lambda: len(self._frames) >= MOST_FRAMES, statistics)
        options = {"format": "GIF", "duration": 1000 * self._seconds, "loop": 0}
        imageio.mimwrite(file, self._frames, **options)  # type: ignore[call-overload]
        return file.getvalue()
