"""From a team's raw observations to network inputs.

They are a flat dict. A group of `P` players has `GROUP/vector` [B, P, D], `GROUP/legal` [B, P, A],
`GROUP/alive` and `GROUP/acting` [B, P], and its images with the players' planes side by side,
[B, P * C, H, W]. The global state is under `state/`, as a single agent's observation would be.
"""

from tfddpg.core.config import ObservationSettings
from tfddpg.core.records import GroupObservation, Observations, Requirements, prefixed, under
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import EnvSpec
from tfddpg.nn.inputs import LEGAL, VECTOR, Column, Preprocessor
from tfddpg.ops.arrays import Array, ops_for

ALIVE, ACTING, STATE = "alive", "acting", "state"


class TeamPreprocessor:
    """A `Preprocessor` for each group, and one for the state if the run reads it.

    Attributes:
        images: The names of the inputs that are images.
        least_bytes: What a step's inputs add to a replay.
    """

    def __init__(self, spec: EnvSpec, settings: ObservationSettings, needs: Requirements) -> None:
        self.spec = spec
        self.groups = {group.name: Preprocessor.of(group, settings) for group in spec.groups}
        self._options = {group.name: group.real_options[None] for group in spec.groups}
        self.stack, self.state = settings.frame_stack, None
        self.options = max(own.options for own in self.groups.values())
        if spec.state and needs.state:
            ranges = under(STATE, settings.image_range)
            own_settings = ObservationSettings(
                frame_stack=self.stack,
                image_range=ranges,
                normalize_images=settings.normalize_images,
            )
            self.state = Preprocessor(spec.state, own_settings)
        self.columns = prefixed(STATE, self.state.columns) if self.state else {}
        self.least_bytes = self.state.least_bytes if self.state else 0
        for group in spec.groups:
            own, players = self.groups[group.name], len(group.players)
            columns = dict.fromkeys([ALIVE, ACTING], Column((players,), "bool"))
            for name, (shape, dtype) in own.columns.items():
                stacked = (players * shape[0], *shape[1:])
                columns[name] = Column(stacked if name in own.images else (players, *shape), dtype)
            self.columns |= prefixed(group.name, columns)
            self.least_bytes += players * (own.least_bytes + 16)
        self.images = [name for name, column in self.columns.items() if len(column.shape) == 3]

    def observe(self, observations: Observations, previous: Arrays | None) -> Arrays:
        """The inputs. Those of the state are left out if there is none."""
        inputs: Arrays = {}
        for name in self.groups:
            before = previous and under(name, previous)
            inputs |= prefixed(name, self._observe_group(name, observations.views[name], before))
        if self.state and observations.state:
            leaves = {name: array[:, None] for name, array in observations.state.items()}
            inputs |= prefixed(STATE, self.state(leaves, previous and under(STATE, previous)))
        return inputs

    def _observe_group(self, group: str, view: GroupObservation, previous: Arrays | None) -> Arrays:
        own, size = self.groups[group], view.alive.shape[0]
        xp = ops_for(next(iter(view.observation.values())))
        leaves = {n: xp.reshape(a, (-1, 1, *a.shape[2:])) for n, a in view.observation.items()}
        if previous and own.stack > 1:
            seen = [name for name in own.columns if name != LEGAL]
            previous = {n: xp.reshape(previous[n], (-1, *own.columns[n].shape)) for n in seen}
        inputs = {
            name: xp.reshape(rows, (size, *self.columns[f"{group}/{name}"].shape))
            for name, rows in own(leaves, previous).items()
        }
        inputs |= {ALIVE: view.alive, ACTING: view.acting}
        if own.options:
            given = view.legal
            inputs[LEGAL] = self._options[group].repeat(size, axis=0) if given is None else given
        return inputs

    def cuts_window(self, inputs: Arrays) -> Array:
        """[...] whether the step before these inputs was the last of an agent that lives on.

        An n-step window must stop there, so that this agent can bootstrap.
        """
        xp = ops_for(inputs[f"{self.spec.groups[0].name}/{ALIVE}"])
        cut = [inputs[f"{name}/{ALIVE}"] & ~inputs[f"{name}/{ACTING}"] for name in self.groups]
        return xp.sum(xp.cast(xp.concat(cut), "float32"), -1) > 0

    @property
    def vectors(self) -> dict[str, int]:
        """The length of one vector of each group that has one, and of the state's, by input."""
        names = [f"{owner}/{VECTOR}" for owner in [*self.groups, STATE]]
        return {name: self.columns[name].shape[-1] for name in names if name in self.columns}

    @property
    def normalised_images(self) -> list[str]:
        """The inputs that `normalize_images` or `normalize_pixels` applies to."""
        owners = self.groups | ({STATE: self.state} if self.state else {})
        return [f"{name}/{key}" for name, own in owners.items() for key in own.normalised_images]

    def of_group(self, group: str) -> Preprocessor:
        """The one for a player of that group."""
        return self.groups[group]
