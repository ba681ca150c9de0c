"""The arithmetic that a row of the speed benchmark needs, and the most that the processor can do.

Run by the peers' interpreter with a type's name, it prints that limit in operations per second.
"""

import math
import sys
import time

from benchmarks.speed.speed_rows import ATARI, FEATURES, Row

#: Products with the layer between the two hidden ones, in an update. A pass forward is one, a pass
#: back to the inputs another, and the layer's own gradient a third.
_PRODUCTS = {"ddpg": 2 + 3 + 5, "td3": 3 + 6 + 5 / 2, "sac": 3 + 6 + 7, "ppo": 6, "dqn": 4}
#: Multiplications of each layer of DQN's encoder, for one image of 84x84x4.
_ENCODER = 20**2 * 32 * 256, 9**2 * 64 * 512, 7**2 * 64 * 576, 7**2 * 64 * FEATURES


def operations_per_step(row: Row) -> float:
    """Multiplications and additions in the large layers' updates. The rest is left out."""
    settings = row.settings
    each = _PRODUCTS[row.algorithm] * math.prod(settings["net_arch"] or [0])
    if "share_encoder" in settings or row.env == ATARI:
        encoder = (
            4 * sum(_ENCODER) - _ENCODER[0]
        )  # a target's pass and three more, but for the image
        each += encoder * (1 if settings.get("share_encoder", True) else 2)
    if "n_epochs" in settings:
        return 2 * each * settings["n_epochs"]
    return 2 * each * settings["batch_size"] * settings["gradient_steps"] / settings["train_freq"]


def peak(dtype: str, size: int = 2048) -> float:
    """The quickest of some large products by PyTorch, on all cores."""
    import torch

    square, seconds = torch.randn(size, size).to(getattr(torch, dtype)), []
    while sum(seconds) < 3:
        began = time.perf_counter()
        square @ square
        seconds.append(time.perf_counter() - began)
    return 2 * size**3 / min(seconds)


if __name__ == "__main__":
    print(peak(sys.argv[1]))
