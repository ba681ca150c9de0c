"""Trains one library's AlphaZero whenever `alphazero_speed.py` says so.

Both play 256 games at once, with Gumbel search of 32 simulations and a dense network of two
residual blocks, and make four updates of 256 positions for each move of them all. It answers with
the seconds that a block took, and the games that ended in it.
"""

import sys
import time
from itertools import pairwise

GAMES, SIMULATIONS, WIDTH, BLOCKS, BINS, UPDATES, BATCH = 256, 32, 192, 2, 11, 4, 256
BLOCK, RATE, EPSILON = 40 * GAMES, 2e-3, 0.1


class Turns:
    """Pauses at the end of each block."""

    def __init__(self) -> None:
        self._since, self._games = time.perf_counter(), 0

    def __call__(self, moves: int, games: int) -> bool:
        self._games += games
        if moves % BLOCK:
            return True
        print(time.perf_counter() - self._since, self._games, file=sys.__stdout__, flush=True)
        going = bool(sys.stdin.readline())
        self._since, self._games = time.perf_counter(), 0
        return going


def ours(precision: str, folder: str) -> None:
    """The real loop, with logging on."""
    import tfddpg

    config = {"num_envs": GAMES, "num_simulations": SIMULATIONS, "net_arch": [WIDTH]}
    config |= {"dense_blocks": BLOCKS, "value_bins": BINS, "batch_size": BATCH, "train_freq": 1}
    config |= {"gradient_steps": UPDATES, "learning_rate": RATE, "epsilon": EPSILON}
    config |= {"learning_starts": 0, "eval_every": 0, "mixed_precision": precision == "bfloat16"}
    turns = Turns()
    tfddpg.train(
        "alphazero",
        "TFConnectFour-v0",
        dir=folder,
        config=config,
        callback=lambda progress: turns(progress.time_step, len(progress.episodes)),
    )


def peer() -> None:
    """One `jax.jit` for a move and its updates. The value's target is the search's, which is less
    work than ours, and there are no symmetries or logs.
    """
    import jax
    import jax.numpy as jnp
    import mctx
    import optax
    import pgx
    from pgx.experimental import auto_reset

    game, adam, capacity = pgx.make("connect_four"), optax.adam(RATE), 400 * GAMES
    bins, every = jnp.linspace(-1, 1, BINS), jnp.arange(GAMES)

    def network(weights, seen):
        def layer(number, x):
            return x @ weights[number][0] + weights[number][1]

        x = layer(0, seen.reshape(len(seen), -1).astype(jnp.float32))
        for first in range(1, 2 * BLOCKS, 2):
            x += layer(first + 1, jax.nn.relu(layer(first, jax.nn.relu(jax.nn.standardize(x)))))
        return jnp.split(layer(-1, jax.nn.relu(jax.nn.standardize(x))), [7], axis=1)

    def guess(weights, state):
        logits, value = network(weights, state.observation)
        return jnp.where(state.legal_action_mask, logits, -1e9), jax.nn.softmax(value) @ bins

    def expand(weights, _, action, state):
        after = jax.vmap(game.step)(state, action)
        (logits, value), goes_on = guess(weights, after), 1.0 - after.terminated
        return mctx.RecurrentFnOutput(
            reward=after.rewards[every, state.current_player],
            discount=-goes_on,
            prior_logits=logits,
            value=goes_on * value,
        ), after

    def loss(weights, seen, policy, value):
        logits, values = network(weights, seen)
        two_hot = jax.nn.relu(1 - abs(value[:, None] - bins) / (bins[1] - bins[0]))
        entropy = optax.softmax_cross_entropy
        return (entropy(logits, policy) + entropy(values, two_hot)).mean()

    def iterate(weights, moments, state, replay, moves):
        keys = jax.random.split(jax.random.key(moves), 5)
        (logits, value), legal = guess(weights, state), state.legal_action_mask
        root = mctx.RootFnOutput(prior_logits=logits, value=value, embedding=state)
        found = mctx.gumbel_muzero_policy(weights, keys[0], root, expand, SIMULATIONS, ~legal)
        new = state.observation, found.action_weights, found.search_tree.summary().value
        replay = [x.at[moves % capacity + every].set(y) for x, y in zip(replay, new, strict=True)]
        anything = jax.random.categorical(keys[1], jnp.where(legal, 0, -1e9))
        action = jnp.where(jax.random.uniform(keys[2], [GAMES]) < EPSILON, anything, found.action)
        step = jax.vmap(auto_reset(game.step, game.init))
        state = step(state, action, jax.random.split(keys[3], GAMES))
        held = jnp.minimum(moves + GAMES, capacity)
        for rows in jax.random.randint(keys[4], [UPDATES, BATCH], 0, held):
            gradients = jax.grad(loss)(weights, *(x[rows] for x in replay))
            change, moments = adam.update(gradients, moments)
            weights = optax.apply_updates(weights, change)
        return (weights, moments, state, replay), state.terminated.sum()

    sizes, key = [84, *[WIDTH] * (2 * BLOCKS + 1), 7 + BINS], jax.random.key(0)
    weights = [
        (jax.random.normal(jax.random.fold_in(key, n), [a, b]) * a**-0.5, jnp.zeros(b))
        for n, (a, b) in enumerate(pairwise(sizes))
    ]
    replay = [jnp.zeros([capacity, 6, 7, 2], bool), jnp.zeros([capacity, 7]), jnp.zeros(capacity)]
    carry = weights, adam.init(weights), jax.vmap(game.init)(jax.random.split(key, GAMES)), replay
    compiled, turns, moves, games = jax.jit(iterate, donate_argnums=3), Turns(), 0, 0
    while not moves or turns(moves, games):
        carry, ended = compiled(*carry, moves)
        moves, games = moves + GAMES, int(ended)


if __name__ == "__main__":
    library, precision, _, folder = sys.argv[1:]
    sys.stdout = sys.stderr
    if library == "tfddpg":
        ours(precision, folder)
    else:
        peer()
