"""`tfddpg play`."""

import contextlib
import secrets
import textwrap
from typing import NamedTuple

import numpy as np

from tfddpg.core.config_file import read_assignments
from tfddpg.core.errors import InputError, brief
from tfddpg.core.interfaces import act
from tfddpg.core.paths import quoted
from tfddpg.core.records import Observations
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import EnvSpec, Group
from tfddpg.envs.adapters.forms import blank_value
from tfddpg.envs.adapters.gym_batch import GymBatch
from tfddpg.envs.adapters.team import Team
from tfddpg.envs.games.finding import games_of
from tfddpg.envs.games.text import move_names, picture, shows_stones
from tfddpg.run.evaluate.stored import StoredPolicy

#: Of more moves than this, only the search's favourites are shown.
_MOST_THOUGHTS = 12


class _Turn(NamedTuple):
    """Whose turn it is, what that player sees, and its moves with what each is called."""

    group: Group
    place: int
    seen: Arrays
    names: dict[int, str]
    named: bool


def _turn(env: Team, observations: Observations) -> _Turn:
    group = next(g for g in env.spec.groups if observations.views[g.name].acting[0].any())
    view = observations.views[group.name]
    place = int(view.acting[0].argmax())
    every = np.arange(int(group.action.low), int(group.action.high) + 1)
    moves = (every if view.legal is None else every[view.legal[0, place]]).tolist()
    names = [name.strip() for name in move_names(env, moves) or ()]
    if len(set(names)) < len(names):
        names = [f"{name}#{move}" for name, move in zip(names, moves, strict=True)]
    seen = {name: array[0, place] for name, array in view.observation.items()}
    called = dict(zip(moves, names or map(str, moves), strict=True))
    return _Turn(group, place, seen, called, bool(names))


def _ask(names: dict[int, str]) -> int | None:
    """A legal move, or None to leave. Capitals matter only where they tell two moves apart."""
    while True:
        try:
            typed = input("Your move, or q: ").strip()
        except EOFError:
            return None
        exact = [move for move, name in names.items() if name == typed]
        if (
            len(meant := exact or [m for m, name in names.items() if name.lower() == typed.lower()])
            == 1
        ):
            return meant[0]
        if typed.lower() in ("q", "quit"):
            return None
        print(f"{brief(typed)} is not a legal move. Type one of: {', '.join(names.values())}.")


def _thoughts(record: Arrays, turn: _Turn) -> str:
    """What a search made of the position, if there was one."""
    if "shares" not in record:
        return ""
    shares = {move: record["shares"][0, move - int(turn.group.action.low)] for move in turn.names}
    if len(shares) > _MOST_THOUGHTS:
        shares = dict(sorted(shares.items(), key=lambda each: -each[1])[: _MOST_THOUGHTS // 2])
    told = "  ".join(f"{turn.names[move]}: {share:.0%}" for move, share in shares.items())
    return f" Value {record['value'][0]:+.2f}; visits {told}"


def _require_playable(spec: EnvSpec, stored: StoredPolicy, run: str, seat: int) -> None:
    if not spec.turns or any(group.action.kind != "Discrete" for group in spec.groups):
        raise InputError(
            f"play needs a run on a turn-based game with Discrete moves, but {run} is on "
            f"{stored.manifest.env}. To watch it, use: tfddpg eval {quoted(run)} --video "
            "FILE.gif"
        )
    if seat >= len(spec.players):
        raise InputError(f"--seat should be from 0 to {len(spec.players) - 1}, but is {seat}.")


def _verdict(totals: dict[str, float], you: str) -> str:
    others = [total for player, total in totals.items() if player != you]
    if totals[you] and set(others) <= {totals[you]}:
        return f"Every player has earned {totals[you]:g}."
    lead = totals[you] - max(others, default=0)
    return "You win." if lead > 0 else "The agent wins." if lead < 0 else "A draw."


def play_run(
    run: str,
    env: str | None,
    assignments: list[str],
    checkpoint: str,
    second: bool,
    seat: int | None = None,
    seed: int | None = None,
    policy: str | None = None,
    algorithm: str | None = None,
) -> None:
    """One game between the person at the terminal and a stored policy, in all other seats."""
    if second and seat not in (None, 1):
        raise InputError("--second is seat 1, and so contradicts --seat. Give one of them.")
    stored = StoredPolicy(run, checkpoint, read_assignments(assignments), policy, None, algorithm)
    _require_playable(spec := stored.spec, stored, run, seat := seat or int(second))
    seed = secrets.randbits(31) if seed is None else seed  # of the deals, and a league's draws
    with contextlib.ExitStack() as stack:
        made, agent = stored.open(env, "play", stack)
        batch, you = GymBatch([made], seed, "play"), list(made.agents)[seat]
        observations, inputs, games = batch.reset(), None, games_of(batch)
        memory, tick, totals = agent.initial_memory(1), seed, np.zeros(len(spec.players))
        stones = shows_stones(made, _turn(made, observations).seen)
        print(f"You are {'XO'[seat] if stones else you}.")
        while True:
            turn, inputs = _turn(made, observations), agent.observe(observations, inputs)
            if turn.group.players[turn.place] == you:
                print(f"\n{picture(made, turn.group, you, turn.seen, list(turn.names))}")
                if turn.named or not stones:
                    print(textwrap.fill(f"Moves: {', '.join(turn.names.values())}", 100))
                if (move := _ask(turn.names)) is None:
                    return
            else:
                tick, mode = tick + 1, stored.config.eval_mode
                actions, record, memory = act(agent, games, inputs, memory, tick, mode)
                move = int(actions[turn.group.name][""][0, turn.place])
                print(f"The agent plays {turn.names[move]}.{_thoughts(record, turn)}")
            taken = {g.name: blank_value(g.action, (1, len(g.players))) for g in spec.groups}
            taken[turn.group.name][""][0, turn.place] = move
            step = batch.step(taken, restart=False)
            observations = step.observations
            totals += np.concatenate([step.reward[group.name][0] for group in spec.groups])
            if step.terminated[0] or step.truncated[0]:
                break
        group = next(group for group in spec.groups if you in group.players)
        last = group.observation.split(made.env.observe(made.agents[you]), "observation")
        print(f"\n{picture(made, group, you, last, [])}")
    print(_verdict(dict(zip(spec.players, totals.tolist(), strict=True)), you))
