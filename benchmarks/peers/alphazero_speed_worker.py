"""Trains one library's AlphaZero whenever `alphazero_speed.py` says so.

A row is `GAME-GAMES-PRECISION`. Both play so many games of Pgx's at once, with Gumbel search of 32
simulations and a dense network of two residual blocks. For each move of them all, they make four
updates of as many positions.
"""

import sys
from itertools import pairwise

from benchmarks.peers.turns import Turns

SIMULATIONS, WIDTH, BLOCKS, BINS, UPDATES = 32, 192, 2, 11, 4
BLOCK, CAPACITY, RATE, EPSILON = 3 * 4096, 25 * 4096, 2e-3, 0.1
#: The numbers in an observation, and the actions.
SIZES = {"connect_four": (84, 7), "othello": (128, 65)}


def widths(game: str) -> list[int]:
    """Those of the network, from its inputs to its outputs."""
    return [SIZES[game][0], *[WIDTH] * (2 * BLOCKS + 1), SIZES[game][1] + BINS]


def operations_per_move(game: str) -> int:
    """In the network's products. An update passes through it three times."""
    return 2 * sum(a * b for a, b in pairwise(widths(game))) * (1 + SIMULATIONS + 3 * UPDATES)


def ours(name: str, games: int, bfloat16: bool, folder: str) -> None:
    """The real loop, with logging on."""
    import tfddpg

    config = {"num_envs": games, "num_simulations": SIMULATIONS, "net_arch": [WIDTH]}
    config |= {"dense_blocks": BLOCKS, "value_bins": BINS, "batch_size": games, "train_freq": 1}
    config |= {"gradient_steps": UPDATES, "learning_rate": RATE, "epsilon": EPSILON}
    config |= {"learning_starts": 0, "eval_every": 0, "mixed_precision": bfloat16}
    config |= {"buffer_size": CAPACITY, "checkpoint_every": 100 * BLOCK}
    turns = Turns(BLOCK)
    tfddpg.train(
        "alphazero",
        f"pgx/{name}",
        dir=folder,
        config=config,
        callback=lambda progress: turns(progress.time_step),
    )


def peer(name: str, games: int, bfloat16: bool) -> None:
    """One `jax.jit` for a move and its updates. The value's target is the search's, which is less
    work than ours, and there are no logs.
    """
    import jax
    import jax.numpy as jnp
    import mctx
    import optax
    import pgx
    from pgx.experimental import auto_reset

    game, adam, actions = pgx.make(name), optax.adam(RATE), SIZES[name][1]
    bins, every = jnp.linspace(-1, 1, BINS), jnp.arange(games)

    def network(weights, seen):
        def layer(number, x):
            kernel, bias = weights[number]
            if bfloat16 and min(kernel.shape) >= WIDTH:
                x, kernel = x.astype(jnp.bfloat16), kernel.astype(jnp.bfloat16)
            return jnp.dot(x, kernel, preferred_element_type=jnp.float32) + bias

        x = layer(0, seen.reshape(len(seen), -1).astype(jnp.float32))
        for first in range(1, 2 * BLOCKS, 2):
            x += layer(first + 1, jax.nn.relu(layer(first, jax.nn.relu(jax.nn.standardize(x)))))
        return jnp.split(layer(-1, jax.nn.relu(jax.nn.standardize(x))), [actions], axis=1)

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
        replay = [x.at[moves % CAPACITY + every].set(y) for x, y in zip(replay, new, strict=True)]
        anything = jax.random.categorical(keys[1], jnp.where(legal, 0, -1e9))
        action = jnp.where(jax.random.uniform(keys[2], [games]) < EPSILON, anything, found.action)
        step = jax.vmap(auto_reset(game.step, game.init))
        state = step(state, action, jax.random.split(keys[3], games))
        held = jnp.minimum(moves + games, CAPACITY)
        for rows in jax.random.randint(keys[4], [UPDATES, games], 0, held):
            gradients = jax.grad(loss)(weights, *(x[rows] for x in replay))
            change, moments = adam.update(gradients, moments)
            weights = optax.apply_updates(weights, change)
        return weights, moments, state, replay

    key = jax.random.key(0)
    weights = [
        (jax.random.normal(jax.random.fold_in(key, n), [a, b]) * a**-0.5, jnp.zeros(b))
        for n, (a, b) in enumerate(pairwise(widths(name)))
    ]
    forms = (game.observation_shape, bool), ([actions], float), ([], float)
    replay = [jnp.zeros([CAPACITY, *shape], dtype) for shape, dtype in forms]
    carry = weights, adam.init(weights), jax.vmap(game.init)(jax.random.split(key, games)), replay
    compiled, turns, moves = jax.jit(iterate, donate_argnums=3), Turns(BLOCK), 0
    while not moves or turns(moves):
        carry = jax.block_until_ready(compiled(*carry, moves))
        moves += games


if __name__ == "__main__":
    library, row, _, folder = sys.argv[1:]
    (name, games, precision), sys.stdout = row.split("-"), sys.stderr
    if library == "tfddpg":
        ours(name, int(games), precision == "bfloat16", folder)
    else:
        peer(name, int(games), precision == "bfloat16")
