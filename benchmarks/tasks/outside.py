"""Tasks of MinAtar, POPGym and gym-electric-motor, whose packages are imported when one is made."""

from functools import partial

import gymnasium as gym

MOTOR_STEPS, MINATAR_STEPS = 500, 5_000


def _minatar(game: str) -> gym.Env:
    from minatar.gym import BaseEnv

    return gym.wrappers.TimeLimit(BaseEnv(game, use_minimal_action_set=True), MINATAR_STEPS)


def _motor(env_id: str) -> gym.Env:
    import gym_electric_motor

    # With the usual -10, a motor that burns out at once has the return of one that is run well.
    reward = {"violation_reward": -MOTOR_STEPS}
    env = gym_electric_motor.make(env_id, visualization=(), reward_function=reward)
    return gym.wrappers.TimeLimit(env, MOTOR_STEPS)


def _popgym(name: str) -> gym.Env:
    import popgym.envs

    return getattr(popgym.envs, name)()


breakout, asterix, space_invaders = (
    partial(_minatar, game) for game in ("breakout", "asterix", "space_invaders")
)
dc_motor = partial(_motor, "Cont-CC-PermExDc-v0")
synchronous_motor = partial(_motor, "Cont-CC-PMSM-v0")
position_only_cartpole = partial(_popgym, "PositionOnlyCartPoleEasy")
repeat_previous = partial(_popgym, "RepeatPreviousEasy")
