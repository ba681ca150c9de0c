"""`tfddpg play`."""

import contextlib
import secrets
from typing import Any

import numpy as np

from tfddpg.core.config_file import read_assignments
from tfddpg.core.errors import InputError, brief
from tfddpg.core.paths import quoted
from tfddpg.core.records import Observations
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import Group
from tfddpg.envs.adapters.gym_batch import GymBatch
from tfddpg.run.evaluate.stored import StoredPolicy


def _picture(group: Group, observation: Any, seat: int, moves: list[int]) -> str:
    """A board of two planes with X for the first player, or else the observation as it is."""
    planes = observation.get("observation", observation.get(""))
    if planes is None or planes.ndim != 3 or planes.shape[2] != 2:
        return str(group.observation.join(observation))
    marks = np.where(planes[..., seat], "X", np.where(planes[..., 1 - seat], "O", ".")).astype(
        object
    )
    count = int(group.action.high - group.action.low) + 1
    if count == marks.size:
        marks.flat[np.array(moves, int) - int(group.action.low)] = moves
    rows = [*marks, range(count)] if count == marks.shape[1] else list(marks)
    return "\n".join(" ".join(f"{mark:>{len(str(count - 1))}}" for mark in row) for row in rows)


def _ask(moves: list[int]) -> int | None:
    """A legal move, or None to leave."""
    while True:
        try:
            typed = input("Your move, or q: ").strip()
        except EOFError:
            return None
        if typed.lower() in ("q", "quit"):
            return None
        if typed in map(str, moves):
            return int(typed)
        print(f"{brief(typed)} is not a legal move. Type one of: {', '.join(map(str, moves))}.")


def _turn(observations: Observations, group: Group) -> tuple[int, Any, list[int]]:
    """Whose turn it is, what that player sees, and its moves."""
    view = observations.views[group.name]
    seat = int(view.acting[0].argmax())
    every = np.arange(int(group.action.low), int(group.action.high) + 1)
    moves = (every if view.legal is None else every[view.legal[0, seat]]).tolist()
    return seat, {name: array[0, seat] for name, array in view.observation.items()}, moves


def _thoughts(record: Arrays, moves: list[int], low: int) -> str:
    """What a search made of the position, if there was one."""
    if "shares" not in record:
        return ""
    shares = "  ".join(f"{move}: {record['shares'][0, move - low]:.0%}" for move in moves)
    return f" Value {record['value'][0]:+.2f}; visits {shares}"


def play_run(
    run: str,
    env: str | None,
    assignments: list[str],
    checkpoint: str,
    second: bool,
    policy: str | None = None,
    algorithm: str | None = None,
) -> None:
    """One game between the person at the terminal and a stored policy."""
    stored = StoredPolicy(run, checkpoint, read_assignments(assignments), policy, None, algorithm)
    spec = stored.spec
    if not spec.turns or len(spec.groups[0].players) != 2 or spec.solo.action.kind != "Discrete":
        raise InputError(
            f"play needs a run on a turn-based game of two with Discrete moves, but {run} is on "
            f"{stored.manifest.env}. To watch it, use: tfddpg eval {quoted(run)} --video "
            "FILE.gif"
        )
    with contextlib.ExitStack() as stack:
        made, agent = stored.open(env, "play", stack)
        batch, group, yours = GymBatch([made], 0, "play"), stored.spec.solo, int(second)
        observations, inputs, totals = batch.reset(), None, np.zeros(2)
        memory, tick = agent.initial_memory(1), secrets.randbits(32)  # a league's play is drawn
        print(f"You are {'XO'[yours]}.")
        while True:
            (seat, seen, moves), inputs = (
                _turn(observations, group),
                agent.observe(observations, inputs),
            )
            if seat == yours:
                print(f"\n{_picture(group, seen, seat, moves)}")
                if (move := _ask(moves)) is None:
                    return
            else:
                tick += 1
                actions, record, memory = agent.act(inputs, memory, tick, stored.config.eval_mode)
                move = int(actions[group.name][""][0, seat])
                print(f"The agent plays {move}.{_thoughts(record, moves, int(group.action.low))}")
            step = batch.step(
                {group.name: {"": np.full((1, 2), move, group.action.dtype)}}, restart=False
            )
            observations, totals = step.observations, totals + step.reward[group.name][0]
            if step.terminated[0] or step.truncated[0]:
                break
        last = group.observation.split(
            made.env.observe(made.agents[group.players[yours]]), "observation"
        )
        print(f"\n{_picture(group, last, yours, [])}")
    lead = totals[yours] - totals[1 - yours]
    print("You win." if lead > 0 else "The agent wins." if lead < 0 else "A draw.")
