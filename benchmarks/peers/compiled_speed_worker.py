"""Trains one library's PPO on a task in JAX, whenever `compiled_speed.py` says so.

A row is `TASK-PRECISION`. All have the settings of PureJaxRL's MinAtar example: 64 environments of
128 steps, 4 epochs of 8 minibatches, and an actor and a critic of two layers of ReLU.
"""

import sys
from itertools import count, pairwise

from benchmarks.peers.turns import Turns

ENVS, STEPS, EPOCHS, MINIBATCHES, WIDTH = 64, 128, 4, 8, 128
RATE, GAMMA, LAMBDA, CLIP, ENTROPY, VALUE, NORM = 1e-3, 0.99, 0.95, 0.2, 0.01, 0.5, 0.5
ROLLOUT = ENVS * STEPS
BLOCK = 8 * ROLLOUT
#: The numbers in an observation.
TASKS = {"breakout": 400, "acrobot": 6}


def operations_per_step(task: str) -> int:
    """In the two networks' hidden layers. No gradient runs back to the inputs."""
    first, second = TASKS[task] * WIDTH, WIDTH**2
    return 2 * 2 * (first + second + EPOCHS * (2 * first + 3 * second))


def ours(task: str, bfloat16: bool, folder: str) -> None:
    """The real loop, with logging on."""
    import gymnax

    import tfddpg

    config = {"num_envs": ENVS, "n_steps": STEPS, "n_epochs": EPOCHS, "net_arch": [WIDTH] * 2}
    config |= {"batch_size": ROLLOUT // MINIBATCHES, "activation": "relu", "ent_coef": ENTROPY}
    config |= {"learning_rate": RATE, "mixed_precision": bfloat16, "preset": "none"}
    config |= {"eval_every": 0, "checkpoint_every": 100 * BLOCK}
    env = "pgx/minatar-breakout" if task == "breakout" else gymnax.make("Acrobot-v1")[0]
    turns = Turns(BLOCK)
    tfddpg.train(
        "ppo", env, steps=10**9, dir=folder, config=config, callback=lambda p: turns(p.time_step)
    )


def _as_gymnax(task: str):
    import gymnax
    import jax.numpy as jnp
    import pgx
    from gymnax.environments import environment, spaces

    if task == "acrobot":
        return gymnax.make("Acrobot-v1")[0]
    game = pgx.make("minatar-breakout")

    class Breakout(environment.Environment):
        def reset_env(self, key, params):
            state = game.init(key)
            return state.observation.ravel().astype(jnp.float32), state

        def step_env(self, key, state, action, params):
            state = game.step(state, action, key)
            seen = state.observation.ravel().astype(jnp.float32)
            return seen, state, state.rewards[0], state.terminated, {}

        def observation_space(self, params):
            return spaces.Box(0, 1, (400,))

        def action_space(self, params):
            return spaces.Discrete(3)

    return Breakout()


def rejax_iteration(env, bfloat16: bool):
    """Its first state, and a function from one state to the next. It has no bfloat16."""
    import jax
    import rejax

    ppo = rejax.PPO.create(
        env=env,
        agent_kwargs={"activation": "relu", "hidden_layer_sizes": [WIDTH] * 2},
        num_envs=ENVS,
        num_steps=STEPS,
        num_epochs=EPOCHS,
        num_minibatches=MINIBATCHES,
        learning_rate=RATE,
        max_grad_norm=NORM,
    )
    return ppo.init_state(jax.random.PRNGKey(0)), ppo.train_iteration


def plain_iteration(env, bfloat16: bool):
    """The same for a PPO of nothing but scans."""
    import jax
    import jax.numpy as jnp
    import optax

    params, key = env.default_params, jax.random.PRNGKey(0)
    adam = optax.chain(optax.clip_by_global_norm(NORM), optax.adam(RATE))

    def network(layers, x):
        for number, (kernel, bias) in enumerate(layers):
            x = jax.nn.relu(x) if number else x
            if bfloat16 and min(kernel.shape) >= WIDTH:
                x, kernel = x.astype(jnp.bfloat16), kernel.astype(jnp.bfloat16)
            x = jnp.dot(x, kernel, preferred_element_type=jnp.float32) + bias
        return x

    def run(weights, seen):
        return jax.nn.log_softmax(network(weights[0], seen)), network(weights[1], seen)[:, 0]

    def loss(weights, seen, action, old, advantage, target):
        log_p, value = run(weights, seen)
        ratio = jnp.exp(jnp.take_along_axis(log_p, action[:, None], 1)[:, 0] - old)
        advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
        gain = jnp.minimum(ratio * advantage, jnp.clip(ratio, 1 - CLIP, 1 + CLIP) * advantage)
        entropy = -(jnp.exp(log_p) * log_p).sum(1)
        return (VALUE * (value - target) ** 2 - gain - ENTROPY * entropy).mean()

    def iterate(carry):
        weights, moments, seen, state, key = carry
        key, acting, shuffling = jax.random.split(key, 3)

        def act(carry, key):
            (seen, state), keys = carry, jax.random.split(key, ENVS + 1)
            log_p, value = run(weights, seen)
            action = jax.random.categorical(keys[0], log_p)
            step = jax.vmap(env.step, (0, 0, 0, None))
            after, state, reward, done, _ = step(keys[1:], state, action, params)
            old = jnp.take_along_axis(log_p, action[:, None], 1)[:, 0]
            return (after, state), (seen, action, old, value, reward, done)

        def back(carry, step):
            (later, next_value), (value, reward, done) = carry, step
            advantage = reward + GAMMA * (1 - done) * (next_value + LAMBDA * later) - value
            return (advantage, value), advantage

        def update(carry, numbers):
            gradients = jax.grad(loss)(carry[0], *(x[numbers] for x in rows))
            change, moments = adam.update(gradients, carry[1])
            return (optax.apply_updates(carry[0], change), moments), None

        (seen, state), steps = jax.lax.scan(act, (seen, state), jax.random.split(acting, STEPS))
        last = jnp.zeros(ENVS), run(weights, seen)[1]
        _, advantage = jax.lax.scan(back, last, steps[3:], reverse=True)
        rows = [*steps[:3], advantage, advantage + steps[3]]
        rows = [x.reshape(ROLLOUT, *x.shape[2:]) for x in rows]
        shuffle = jax.vmap(lambda key: jax.random.permutation(key, ROLLOUT))
        order = shuffle(jax.random.split(shuffling, EPOCHS)).reshape(EPOCHS * MINIBATCHES, -1)
        return *jax.lax.scan(update, (weights, moments), order)[0], seen, state, key

    seen, state = jax.vmap(env.reset, (0, None))(jax.random.split(key, ENVS), params)
    weights = [
        [
            (jax.random.normal(jax.random.fold_in(key, n), [a, b]) * a**-0.5, jnp.zeros(b))
            for n, (a, b) in enumerate(pairwise([seen.shape[1], WIDTH, WIDTH, outputs]))
        ]
        for outputs in (env.action_space(params).n, 1)
    ]
    return (weights, adam.init(weights), seen, state, key), iterate


def peer(library: str, task: str, bfloat16: bool) -> None:
    """A whole block is one `jax.jit`, and nothing is logged."""
    import jax

    make = rejax_iteration if library == "rejax" else plain_iteration
    (carry, iterate), turns = make(_as_gymnax(task), bfloat16), Turns(BLOCK)
    block = jax.jit(lambda x: jax.lax.fori_loop(0, BLOCK // ROLLOUT, lambda _, x: iterate(x), x))
    carry = block(carry)  # its types are then those that each later block is given
    for steps in count(BLOCK, BLOCK):
        carry = jax.block_until_ready(block(carry))
        if not turns(steps):
            return


if __name__ == "__main__":
    library, row, _, folder = sys.argv[1:]
    (task, precision), sys.stdout = row.split("-"), sys.stderr
    if library == "tfddpg":
        ours(task, precision == "bfloat16", folder)
    else:
        peer(library, task, precision == "bfloat16")
