import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from tfddpg import RunError
from tfddpg.data import frames, ring
from tfddpg.data.device_replay import DeviceReplay
from tfddpg.data.host_replay import HostReplay
from tfddpg.data.ring import transition_columns
from tfddpg.data.windows import Recency
from tfddpg.nn.inputs import Column
from tfddpg.runtime.backend import tf

ACTION = Column((1,), "float32")
VECTORS = transition_columns({"vector": ACTION}, ACTION)


def numbered(count, rng):
    """Rows whose values are their own numbers, with episodes that end at random."""
    number = np.arange(count, dtype=np.float32)
    return {
        "inputs/vector": number[:, None],
        "next_inputs/vector": number[:, None] + 0.5,
        "action": -number[:, None],
        "reward": number,
        "terminated": rng.random(count) < 0.2,
        "first": rng.random(count) < 0.2,
        "valid": rng.random(count) < 0.9,
    }


def add(replay, rows, start, stop, envs):
    for at in range(start, stop, envs):
        part = {name: column[at : at + envs] for name, column in rows.items()}
        replay.add(tf.constant(replay.pack(part)) if isinstance(replay, DeviceReplay) else part)


def gather(replay, numbers):
    if isinstance(replay, HostReplay):
        return replay.gather(numbers)
    return {name: tensor.numpy() for name, tensor in replay.gather(tf.constant(numbers)).items()}


@pytest.mark.parametrize("kind", [HostReplay, DeviceReplay])
@given(st.integers(1, 3), st.integers(1, 4), st.integers(3, 25), st.integers(1, 12))
def test_a_window_stops_at_any_ending_and_at_the_newest_row(kind, envs, n_steps, capacity, ticks):
    count = envs * ticks
    rows = numbered(count, np.random.default_rng(count + capacity))
    replay = kind(VECTORS, capacity, envs=envs, n_steps=n_steps)
    add(replay, rows, 0, count, envs)
    held = np.arange(max(0, count - capacity), count)
    batch = gather(replay, held)
    for slot, first in enumerate(held):
        window = [first]
        while len(window) < n_steps and (later := window[-1] + envs) < count:
            if rows["terminated"][window[-1]] or rows["first"][later] or not rows["valid"][later]:
                break
            window.append(later)
        assert batch["reward"][: batch["length"][slot], slot].tolist() == window
        assert (batch["inputs/vector"][slot], batch["action"][slot]) == (first, -first)
        assert batch["next_inputs/vector"][slot] == window[-1] + 0.5
        assert batch["terminated"][slot] == rows["terminated"][window[-1]]


@pytest.mark.parametrize("kind", [HostReplay, DeviceReplay])
def test_old_rows_take_fewer_steps(kind):
    rows = numbered(24, np.random.default_rng(0))
    rows |= {"terminated": np.zeros(24, bool), "first": np.zeros(24, bool)}
    replay = kind(VECTORS, 20, envs=1, n_steps=4, recency=Recency(n_step=0.5))
    add(replay, rows | {"valid": np.ones(24, bool)}, 0, 24, 1)
    batch = gather(replay, np.arange(4, 24))
    # The newest 12 of the 24 may take a second step, 6 a third, and 4 a fourth.
    lengths = [1] * 8 + [2] * 6 + [3] * 2 + [4, 3, 2, 1]
    assert batch["length"].tolist() == lengths
    assert_array_equal(batch["next_inputs/vector"][:, 0], np.arange(4, 24) + lengths - 0.5)


@pytest.mark.parametrize("count", [7, 25])
def test_sampling_is_uniform_over_the_rows_held(count):
    host, device = (kind(VECTORS, 10, envs=1, n_steps=1) for kind in (HostReplay, DeviceReplay))
    for replay in (host, device):
        add(replay, numbered(count, np.random.default_rng(0)), 0, count, 1)
    in_graph = tf.function(device.sample, jit_compile=True)(7000, 3, tf.constant(4, tf.int64))
    for sample in (host.sample(7000, 0, 0), in_graph):
        values, counts = np.unique(sample["reward"], return_counts=True)
        assert values.tolist() == list(range(max(0, count - 10), count))
        assert counts == pytest.approx(7000 / len(values), rel=0.15)


@pytest.mark.parametrize("kind", [HostReplay, DeviceReplay])
def test_sample_recency_draws_ages_as_a_power_of_a_uniform_number(kind):
    replay = kind(VECTORS, 10, envs=1, n_steps=1, recency=Recency(sample=2))
    add(replay, numbered(25, np.random.default_rng(0)), 0, 25, 1)
    sample = tf.function(replay.sample, jit_compile=True) if replay.in_graph else replay.sample
    values, counts = np.unique(sample(20_000, 3, np.int64(4))["reward"], return_counts=True)
    assert values.tolist() == list(range(15, 25))
    # P(u^2 < x) is the root of x.
    assert counts[::-1] / 20_000 == pytest.approx(np.diff(np.sqrt(np.arange(11) / 10)), rel=0.1)


@pytest.mark.parametrize("source", [HostReplay, DeviceReplay])
@pytest.mark.parametrize("target", [HostReplay, DeviceReplay])
@pytest.mark.parametrize(("count", "capacity"), [(0, 9), (8, 30), (37, 9), (37, 3)])
def test_either_replay_restores_from_either(source, target, count, capacity, monkeypatch):
    monkeypatch.setattr(ring, "CHUNK_BYTES", 4 * ring.row_bytes(VECTORS))
    rows = numbered(count + 2, np.random.default_rng(0))
    old, new = (kind(VECTORS, capacity, envs=1, n_steps=1) for kind in (source, target))
    add(old, rows, 0, count, 1)
    new.restore(old.state())
    add(new, rows, count, count + 2, 1)
    held = np.arange(max(0, count + 2 - capacity), count + 2)
    for name, column in new.read(held).items():
        assert_array_equal(column, rows[name][held])


def image_replay(shape, capacity, envs=1):
    columns = transition_columns({"image": Column(shape, "uint8")}, ACTION)
    return HostReplay(columns, capacity, envs=envs, n_steps=1)


def image_rows(before, after):
    rows = numbered(len(before), np.random.default_rng(0))
    return rows | {"inputs/image": np.array(before), "next_inputs/image": np.array(after)}


def film(count, side, seed=0):
    """Distinct planes, as stacks of four."""
    planes = np.random.default_rng(seed).integers(0, 256, (count + 3, side, side), np.uint8)
    return [planes[t : t + 4] for t in range(count)]


def test_100_000_steps_of_84x84x4_take_under_a_gigabyte():
    replay, stack = image_replay((4, 84, 84), 1_000_000), np.zeros((4, 84, 84), np.uint8)
    assert replay.nbytes == 0
    for start in range(0, 100_000, 100):  # episodes of 100 steps, no two frames alike
        planes = np.repeat(stack[:1], 104, axis=0)
        planes.view(np.uint32)[:, 0, 0] = np.arange(104) + 2 * start
        stacks = [planes[t : t + 4] for t in range(101)]
        replay.add(image_rows(stacks[:-1], stacks[1:]))
    assert replay.size == 100_000
    assert 104_000 * 84 * 84 < replay.nbytes < 0.8e9


def test_frames_are_shared_per_environment_and_only_when_equal():
    films = [film(9, 8, seed) for seed in range(2)]
    films[1][5] = films[1][5].copy()
    films[1][5][0, 7, 7] ^= 1  # all but the same as a plane of the step before
    replay = image_replay((4, 8, 8), 100, envs=2)
    for t in range(8):
        replay.add(image_rows([f[t] for f in films], [f[t + 1] for f in films]))
    assert len(replay.state().arrays["frames/image/planes"]) == 2 * 12 + 1
    got = replay.read(np.arange(16))
    assert_array_equal(got["inputs/image"], [f[t] for t in range(8) for f in films])
    assert_array_equal(got["next_inputs/image"], [f[t + 1] for t in range(8) for f in films])


def test_a_full_replay_frees_old_frames_even_beside_one_that_never_changes(monkeypatch):
    monkeypatch.setattr(frames, "CHUNK_BYTES", 10 * 8 * 8)
    stacks = [np.concatenate([np.ones((1, 8, 8), np.uint8), s]) for s in film(2001, 8)]
    replay, copy = image_replay((5, 8, 8), 50), image_replay((5, 8, 8), 50)
    for t in range(2000):
        replay.add(image_rows([stacks[t]], [stacks[t + 1]]))
    assert replay.nbytes < 500 * 8 * 8
    copy.restore(replay.state())
    assert_array_equal(copy.read(np.arange(1950, 2000))["inputs/image"], stacks[1950:2000])


@pytest.mark.parametrize(("room", "always"), [(1e9, True), (20 * 8 * 8, False)])
def test_images_on_the_device_are_those_that_were_added(room, always, monkeypatch):
    monkeypatch.setattr(frames, "CHUNK_BYTES", 10 * 8 * 8)
    stacks, rng, there = film(301, 8), np.random.default_rng(0), []
    replay, resumed = image_replay((4, 8, 8), 60), image_replay((4, 8, 8), 60)
    for each in replay, resumed:
        each.copy_to_device(60, 4, room)
    for t in range(300):
        replay.add(image_rows([stacks[t]], [stacks[t + 1]]))
        if t == 157:
            resumed.restore(replay.state())
            replay = resumed
        numbers = rng.integers(replay.rows.oldest, t + 1, 2)
        batch = replay.gather(numbers)
        there.append(batch["inputs/image"].shape == (2, 4))
        batch = replay.with_images(tf.nest.map_structure(tf.constant, batch))
        assert_array_equal(batch["inputs/image"], [stacks[n] for n in numbers])
        assert_array_equal(batch["next_inputs/image"], [stacks[n + 1] for n in numbers])
    assert any(there[200:]) and all(there) == always


def test_images_that_outgrow_memory_stop_the_run(monkeypatch):
    monkeypatch.setattr(frames, "CHUNK_BYTES", 8 * 8)
    monkeypatch.setattr(frames, "memory_budget", lambda: 1000)
    stacks = film(30, 8)
    with pytest.raises(RunError, match="smaller buffer_size"):
        image_replay((4, 8, 8), 100).add(image_rows(stacks[:-1], stacks[1:]))
