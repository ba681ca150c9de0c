"""Searches with one library whenever `search_speed.py` says so, as `speed_worker.py` trains.

Both get the same weights: a representation, dynamics and prediction that are each one hidden layer
of 64, with 4 actions. Both explore, scale Q by a node's siblings, and give the move and policy.
"""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

WIDTH, ACTIONS, DISCOUNT = 64, 4, 0.99
SHAPES = {
    "representation": (8, WIDTH),
    "dynamics": (WIDTH + ACTIONS, WIDTH + 1),
    "prediction": (WIDTH, ACTIONS + 1),
}


def calls_per_block(batch: int, simulations: int) -> int:
    """Enough searches for a few tenths of a second."""
    return max(1, 400_000 // (simulations * (batch + 20)) // 4)


def model(tanh: Callable, concat: Callable, one_hot: Callable) -> tuple[Callable, Callable]:
    """The two functions, in a library's own operations."""
    rng = np.random.default_rng(0)
    weights = {
        name: [np.float32(rng.normal(0, a**-0.5, (a, b))) for a, b in ((n, WIDTH), (WIDTH, m))]
        for name, (n, m) in SHAPES.items()
    }

    def network(name: str, x):
        return tanh(x @ weights[name][0]) @ weights[name][1]

    def with_prediction(state):
        output = network("prediction", state)
        return state, output[:, :-1], output[:, -1]

    def recurrent(state, action):
        output = network("dynamics", concat([state, one_hot(action, ACTIONS)], 1))
        state, logits, value = with_prediction(tanh(output[:, :-1]))
        return state, output[:, -1], 0 * value + DISCOUNT, logits, value

    return lambda x: with_prediction(tanh(network("representation", x))), recurrent


def ours(search: str, simulations: int) -> Callable:
    """`tfddpg.search.Search`, from NumPy to NumPy."""
    from tfddpg.runtime.backend import tf
    from tfddpg.search import Search

    functions = model(tf.tanh, tf.concat, tf.one_hot)
    run = Search(*functions, search=search, num_simulations=simulations, q_scaling="siblings")
    return lambda observations, seed: run(observations, seed=seed)


def peer(search: str, simulations: int) -> Callable:
    """mctx under one `jax.jit`."""
    import jax
    import mctx

    initial, recurrent = model(jax.numpy.tanh, jax.numpy.concatenate, jax.nn.one_hot)

    def step(_, __, action, state):
        state, reward, discount, logits, value = recurrent(state, action)
        return mctx.RecurrentFnOutput(
            reward=reward, discount=discount, prior_logits=logits, value=value
        ), state

    @jax.jit
    def run(observations, seed):
        state, logits, value = initial(observations)
        root = mctx.RootFnOutput(prior_logits=logits, value=value, embedding=state)
        policy = mctx.muzero_policy if search == "puct" else mctx.gumbel_muzero_policy
        found = policy(None, jax.random.key(seed), root, step, simulations)
        return found.action, found.action_weights

    return lambda observations, seed: jax.block_until_ready(run(observations, seed))


def megabytes(field: str) -> float:
    """A figure of this process's memory."""
    return int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0]) / 1024


if __name__ == "__main__":
    library, (search, *sizes) = sys.argv[1], sys.argv[2].split("-")
    batch, simulations = map(int, sizes)
    if library == "memory":  # so that what a search frees goes back to the system
        # With oneDNN, which some processors get by default, TensorFlow keeps a pool of its own.
        os.environ |= {"MALLOC_MMAP_THRESHOLD_": "65536", "TF_ENABLE_ONEDNN_OPTS": "0"}
        os.execv(sys.executable, [sys.executable, __file__, "peak", sys.argv[2]])
    run = (peer if library == "mctx" else ours)(search, simulations)
    observations = np.float32(np.random.default_rng(1).normal(size=(batch, 8)))
    if library == "peak":
        run(observations, 0)
        Path("/proc/self/clear_refs").write_text("5")  # forget the peak of compiling
        before = megabytes("VmRSS")
        run(observations, 1)
        sys.exit(print(f"{megabytes('VmHWM') - before:.1f} MB"))
    while True:
        began = time.perf_counter()
        for seed in range(calls_per_block(batch, simulations)):
            run(observations, seed)
        print(time.perf_counter() - began, 0, flush=True)
        if not sys.stdin.readline():
            break
