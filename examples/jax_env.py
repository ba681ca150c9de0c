"""A task in MuJoCo MJX, as a pair of pure JAX functions. It compiles with the agent.

It needs the jax extra and mujoco-mjx.
Also: tfddpg train ppo --env examples/jax_env.py:make --set preset=fast
"""

import gymnasium as gym
import jax
import jax.numpy as jnp
import mujoco
from mujoco import mjx

import tfddpg

ARM = """
<mujoco>
  <option timestep="0.05"/>
  <worldbody>
    <body>
      <joint name="shoulder" axis="0 1 0" damping="0.5"/>
      <geom type="capsule" fromto="0 0 0 0 0 -0.5" size="0.03"/>
    </body>
  </worldbody>
  <actuator><motor joint="shoulder" gear="5"/></actuator>
</mujoco>
"""


def make():
    """Hold an arm at a given angle, against gravity."""
    model = mjx.put_model(mujoco.MjModel.from_xml_string(ARM))

    def reset(key):
        return {"data": mjx.make_data(model), "goal": jax.random.uniform(key, [1], minval=-1)}

    def step(state, action, key):
        data = mjx.step(model, state["data"].replace(ctrl=action))
        return {**state, "data": data}, -jnp.abs(data.qpos - state["goal"])[0], False

    return tfddpg.from_jax(
        reset=reset,
        step=step,
        observe=lambda state: jnp.hstack([state["data"].qpos, state["data"].qvel, state["goal"]]),
        observation_space=gym.spaces.Box(-jnp.inf, jnp.inf, (3,)),
        action_space=gym.spaces.Box(-1, 1, (1,)),
        max_episode_steps=40,
        name="Arm",
    )


if __name__ == "__main__":
    agent = tfddpg.train("ppo", make, steps=500_000, config={"preset": "fast"})
    print("At rest below a goal of 0.5, it pushes with", agent.predict([0.0, 0.0, 0.5])[0])
