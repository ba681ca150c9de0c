"""`tfddpg play`."""

import contextlib
import shlex
from typing import Any

import numpy as np

from tfddpg.cli.stored import Stored
from tfddpg.core.errors import InputError, brief
from tfddpg.core.records import Scene
from tfddpg.core.spec import Group
from tfddpg.envs.gym_batch import GymBatch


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
    rows = [*marks, *[range(count)] * (count == marks.shape[1])]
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


def _turn(scene: Scene, group: Group) -> tuple[int, Any, list[int]]:
    """Whose turn it is, what that player sees, and its moves."""
    view = scene.views[group.name]
    seat = int(view.acting[0].argmax())
    assert view.legal is not None
    moves = (np.flatnonzero(view.legal[0, seat]) + int(group.action.low)).tolist()
    return seat, {name: array[0, seat] for name, array in view.observation.items()}, moves


def play_run(
    run: str, env: str | None, assignments: list[str], checkpoint: str, second: bool
) -> None:
    """One game between the person at the terminal and a stored policy."""
    stored = Stored(run, checkpoint, assignments)
    if not stored.spec.turns:
        raise InputError(
            f"play needs a run on a turn-based game, but {run} is on {stored.manifest.env}. To "
            f"watch it, use: tfddpg eval {shlex.quote(run)} --video FILE.gif"
        )
    with contextlib.ExitStack() as stack:
        made, policy = stored.open(env, "play", stack)
        batch, group, yours = GymBatch([made], 0, "play"), stored.spec.solo, int(second)
        scene, inputs, totals = batch.reset(), None, np.zeros(2)
        print(f"You are {'XO'[yours]}.")
        while True:
            (seat, seen, moves), inputs = _turn(scene, group), policy.observe(scene, inputs)
            if seat == yours:
                print(f"\n{_picture(group, seen, seat, moves)}")
                if (move := _ask(moves)) is None:
                    return
            else:
                record = policy.act(inputs, {}, 0, "greedy").record
                low = int(group.action.low)
                move = int(record["action"][0]) + low
                shares = "  ".join(f"{m}: {record['shares'][0, m - low]:.0%}" for m in moves)
                print(f"The agent plays {move}. Value {record['value'][0]:+.2f}; visits {shares}")
            step = batch.step(
                {group.name: {"": np.full((1, 2), move, group.action.dtype)}}, restart=False
            )
            scene, totals = step.scene, totals + step.reward[group.name][0]
            if step.terminated[0] or step.truncated[0]:
                break
        last = group.observation.split(
            made.env.observe(made.agents[group.players[yours]]), "observation"
        )
        print(f"\n{_picture(group, last, yours, [])}")
    lead = totals[yours] - totals[1 - yours]
    print("You win." if lead > 0 else "The agent wins." if lead < 0 else "A draw.")
