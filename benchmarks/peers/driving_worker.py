"""Stable-Baselines3's DDPG on CarRacing-v3, for `driving.py`, which passes the task as JSON.

It gets tfddpg's own `ActionRepeat`, so the same quick drawing, and the same grey, shrunken and
stacked images. It also gets our preset's network sizes, rates, n-step returns, reward scaling and
noise. It has no random shifts. It does not evaluate while it trains.
"""

import json
import sys
import time
from pathlib import Path

BEGAN = time.monotonic()


def make(settings: dict):
    """The task inside Gymnasium's wrappers."""
    import gymnasium as gym

    from tfddpg.envs.adapters.repeat import ActionRepeat

    env = ActionRepeat(
        gym.make("CarRacing-v3", disable_env_checker=True), settings["action_repeat"]
    )
    env = gym.wrappers.GrayscaleObservation(env)
    env = gym.wrappers.ResizeObservation(env, (settings["max_image_side"],) * 2)
    return gym.wrappers.FrameStackObservation(env, settings["frame_stack"])


def learner(settings: dict):
    """The agent, and the function that moves its schedules to a step."""
    import numpy as np
    import torch
    from stable_baselines3 import DDPG
    from stable_baselines3.common.noise import NormalActionNoise
    from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
    from torch import nn

    class Encoder(BaseFeaturesExtractor):
        def __init__(self, space) -> None:
            super().__init__(space, settings["features_dim"])
            layers, channels = [], space.shape[0]
            for filters, kernel, stride in settings["conv_layers"]:
                layers += [nn.Conv2d(channels, filters, kernel, stride), nn.ReLU()]
                channels = filters
            flat = nn.Sequential(*layers)(torch.zeros(1, *space.shape)).numel()
            dense = nn.Linear(flat, self.features_dim), nn.LayerNorm(self.features_dim), nn.Tanh()
            self.layers = nn.Sequential(*layers, nn.Flatten(), *dense)

        def forward(self, images):
            return self.layers(images - 0.5)

    factors = {"lr_schedule": 1.0, "noise_schedule": 1.0}

    class Noise(NormalActionNoise):
        def __call__(self):
            return factors["noise_schedule"] * super().__call__()

    def follow(step: int) -> None:
        for name in factors:
            if settings[name] != "constant":
                factors[name] = float(np.interp(step, *np.transpose(settings[name])))

    sigma, env = np.array(settings["noise_sigma"]), DummyVecEnv([lambda: make(settings)])
    same = "buffer_size", "learning_starts", "batch_size", "tau", "gamma", "n_steps"
    model = DDPG(
        "CnnPolicy",
        VecNormalize(env, norm_obs=False, gamma=settings["gamma"]),
        learning_rate=lambda _: factors["lr_schedule"] * settings["learning_rate"],
        action_noise=Noise(0 * sigma, sigma),
        policy_kwargs={"features_extractor_class": Encoder, "net_arch": settings["net_arch"]},
        seed=0,
        device="cpu",
        **{name: settings[name] for name in same},
    )
    return model, follow


def main(task: dict) -> None:
    """Train until the time is up, and play the tracks."""
    import numpy as np

    model, follow = learner(task["settings"])

    def goes_on(*_: object) -> bool:
        follow(model.num_timesteps)
        return time.monotonic() - BEGAN < 60 * task["minutes"]

    model.learn(10**9, callback=goes_on)
    env, returns = make(task["settings"]), []
    for track in task["tracks"]:
        observation, total, ended = env.reset(seed=track)[0], 0.0, False
        while not ended:
            action = model.predict(observation, deterministic=True)[0]
            observation, reward, terminated, truncated, _ = env.step(action)
            total, ended = total + reward, terminated or truncated
        returns.append(total)
    result = {"mean_return": np.mean(returns), "std_return": np.std(returns)}
    Path(task["file"]).write_text(json.dumps(result | {"time_step": model.num_timesteps}))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
