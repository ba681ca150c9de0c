"""The conditions in a preset's `only` and `when`, and in a config's `only_with`."""

from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.device_names import may_leave_the_host
from tfddpg.core.padding import is_worth_padding
from tfddpg.core.spec import EnvSpec
from tfddpg.nn.inputs import Preprocessor

_FITS_BINS = "learn_ent_coef!=false auxiliary=null her!=true dataset=null critic_head=null"


class Conditions:
    """Says which of them hold in a run.

    They are the words below, `side>=N` for the shortest side of any image, and
    `NAME=VALUE` or `NAME!=VALUE` for a setting.
    """

    def __init__(self, config: AlgorithmConfig, spec: EnvSpec, compiled: bool = False) -> None:
        self._config = config
        preprocessors = [Preprocessor(group.observation, config) for group in spec.groups]
        sides = [min(image.shape[1:]) for each in preprocessors for image in each.images.values()]
        self._side = min(sides, default=0)
        boxes = [x.kind == "Box" for g in spec.groups for x in g.action.leaves.values()]
        own_encoders = all(map(config.encoder_role, ["actor", "critic"]))
        is_plain = not (own_encoders or config.is_residual(len(sides)))
        self._words = {  # whether each holds, and what it means
            "images": (sides, "an observation with an image"),
            "vectors": (not sides, "an observation with no image"),
            "numbers": (any(x.vector_size for x in preprocessors), "inputs that are no images"),
            "compiled": (compiled, "an environment in TensorFlow or JAX"),
            "accelerator": (may_leave_the_host(config.device), "a GPU"),
            "convolutions": (
                sides and is_plain and config.policy != "MlpPolicy",
                "an image and the plain, built-in convolutions",
            ),
            "encoders": (sides or config.encoder, "an image or an encoder of your own"),
            "builtin_encoder": (not config.has_own_encoder, "the built-in encoder"),
            "continuous": (any(boxes), "a continuous action"),
            # A fixed temperature and an extra loss are weighed against the values' size, and
            # hindsight and logs bring returns that the run has never seen.
            "fits_bins": (
                any(boxes) and all(map(config.holds, _FITS_BINS.split())),
                "a continuous action, and returns that all come from the run's own rewards",
            ),
            "discrete": (not any(boxes), "only discrete actions"),
            "choices": (not all(boxes), "a discrete action"),
            "sampled": (spec.groups[0].action.kind != "Discrete", "an action that is not Discrete"),
            "turns": (spec.turns, "players who take turns"),
            "simultaneous": (not spec.turns, "agents who act at once"),
            "symmetric_game": (config.game_symmetries, "a game that declares symmetries"),
            "tuples": (spec.tuples, "an environment whose spaces are both Tuples"),
            "alike_agents": (len(spec.players) > len(spec.groups), "agents with equal spaces"),
            "padding": (spec.is_padded, "a Python team whose agents see vectors of unlike lengths"),
            "many_groups": (is_worth_padding(spec), "many unlike agents"),
        }

    def __call__(self, condition: str) -> bool:
        if condition.startswith("side>="):
            return self._side >= int(condition.removeprefix("side>="))
        return (
            self._config.holds(condition) if "=" in condition else bool(self._words[condition][0])
        )

    def meaning(self, condition: str) -> str:
        """It in words."""
        if condition in self._words:
            return self._words[condition][1]
        return condition.replace("!=null", "").replace("!=", " other than ")
