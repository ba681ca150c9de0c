"""What each number of an observation or an action is called, in tables and pages."""

from collections.abc import Sequence

import numpy as np

from tfddpg.core.config import RunSettings
from tfddpg.core.errors import InputError, listed
from tfddpg.core.spaces import Space, field_name
from tfddpg.core.spec import EnvSpec

#: A part of an observation with more values than this is taken for an image, and left out.
MOST_VALUES = 256


def column_names(
    what: str, space: Space, most: float = np.inf, given: Sequence[str] = ()
) -> dict[str, list[str]]:
    """Those of each leaf that has at most so many values. `given` names stand as a Dict's keys."""
    own = iter(given)
    return {
        key: [
            field_name(what, next(own))
            if given
            else field_name(what, key) + "".join(f"[{i}]" for i in at)
            for at in np.ndindex(leaf.shape)
        ]
        for key, leaf in space.leaves.items()
        if leaf.size <= most
    }


def require_names_fit(config: RunSettings, spec: EnvSpec) -> None:
    """Refuse `observation_names` or `action_names` that do not name each number once."""
    for what, most in ("observation", MOST_VALUES), ("action", np.inf):
        given = getattr(config, f"{what}_names")
        for group in spec.own_spaces() if given else ():
            space = getattr(group, what)
            count = sum(map(len, column_names(what, space, most).values()))
            if not count == len(given) == len(set(given)):
                raise InputError(
                    f"{what}_names needs {count} different names, one for each number of {space}, "
                    f"but has {len(given)}: {listed(given)}. Put commas between them."
                )
