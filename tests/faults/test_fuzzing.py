"""Whatever a manifest or a config holds, the result is a value or a clear error."""

import json
import shutil
from contextlib import suppress

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.conformance.suite import STORED
from tfddpg import InputError
from tfddpg.algorithms.registry import ALGORITHMS, config_class
from tfddpg.cli.inspect import inspect_run
from tfddpg.run.settings import explicit_settings
from tfddpg.storage.manifest import DamagedError, _digest, read_manifest

ORIGINAL = STORED / "ppo-format1"
TEXT = (ORIGINAL / "ppo-150" / "manifest.json").read_bytes()
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)
many = settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])


def places(tree):
    """Each container in it, with each of its keys."""
    if isinstance(tree, dict | list):
        for key in list(tree) if isinstance(tree, dict) else range(len(tree)):
            yield tree, key
            yield from places(tree[key])


@many
@given(st.integers(0, len(TEXT)), st.integers(0, 20), st.binary(max_size=4))
def test_spliced_bytes_are_damage_or_change_nothing(tmp_path, start, length, new):
    (tmp_path / "manifest.json").write_bytes(TEXT[:start] + new + TEXT[start + length :])
    with suppress(DamagedError):
        assert read_manifest(tmp_path) == read_manifest(ORIGINAL / "ppo-150")


@many
@given(st.data(), values)
def test_an_edited_manifest_with_a_true_checksum_is_read_or_refused(tmp_path, capsys, data, value):
    run = tmp_path / "run"
    if not run.exists():
        shutil.copytree(ORIGINAL, run)
    tree = json.loads(TEXT)
    del tree["sha256"]
    owner, key = data.draw(st.sampled_from(list(places(tree))))
    owner[key] = value
    (run / "ppo-150" / "manifest.json").write_text(json.dumps(tree | {"sha256": _digest(tree)}))
    capsys.readouterr()
    try:
        inspect_run(str(run), True)
    except InputError as error:
        assert len(str(error)) > 20
    else:
        assert json.loads(capsys.readouterr().out)["algorithm"] == "ppo"


@many
@given(st.sampled_from(list(ALGORITHMS)), st.data(), values)
def test_any_value_of_any_setting_is_stored_faithfully_or_refused(algorithm, data, value):
    kind = config_class(algorithm)
    name = data.draw(st.sampled_from(list(kind.model_fields)))
    try:
        config = kind.layered(explicit_settings(algorithm, {name: value}))
    except InputError as error:
        assert name in str(error)
    else:
        assert kind.layered(json.loads(json.dumps(config.to_json(), allow_nan=False))) == config
