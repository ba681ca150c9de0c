"""The settings of a search."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal, Self

from pydantic import model_validator

from tfddpg.core.errors import InputError
from tfddpg.core.machine import device_budget, gigabytes
from tfddpg.core.settings import Listed, Settings, setting


class SearchSettings(Settings):
    """pUCT (Schrittwieser et al. 2020), Gumbel search (Danihelka et al. 2022), or brute force."""

    search: Literal["gumbel", "puct", "naive"] = setting(
        "gumbel",
        "The search algorithm. gumbel needs few simulations, puct is that of the MuZero paper, "
        "and naive tries every sequence of actions.",
    )
    num_simulations: int = setting(
        16, "Simulations for each move. Each adds one node to the tree.", ge=1, le=2**16
    )
    policy_temperature: float = setting(
        1.0,
        "The policy's logits are divided by this at every node. Above 1, a search also tries the "
        "moves that the policy has all but ruled out.",
        gt=0,
    )
    q_scaling: Literal["tree", "siblings", "bounds"] = setting(
        "tree",
        "How pUCT rescales Q values to [0, 1]: by the lowest and highest in the whole tree, by "
        "those among a node's siblings, or by q_bounds. Gumbel search always uses siblings, "
        "except that with bounds it does not rescale.",
    )
    q_bounds: Annotated[tuple[float, float], Listed] = setting(
        (-1.0, 1.0), "The lowest and the highest value, for q_scaling=bounds."
    )
    pb_c_init: float = setting(1.25, "pUCT's constant c1, which weighs the prior against Q.", ge=0)
    pb_c_base: float = setting(
        19652.0,
        "pUCT's constant c2: the number of visits over which the weight of the prior grows.",
        gt=0,
    )
    dirichlet_alpha: float = setting(
        0.25, "The concentration of the Dirichlet noise that pUCT adds at the root.", gt=0
    )
    dirichlet_fraction: float = setting(
        0.25, "The share of Dirichlet noise in the root's prior while pUCT explores.", ge=0, le=1
    )
    considered_actions: int = setting(
        16,
        "The number of root actions with which Gumbel search begins its sequential halving.",
        ge=1,
        le=2**12,
    )
    value_scale: float = setting(
        0.1,
        "Gumbel search's constant c_scale. Q is added to the logits with the weight value_scale "
        "x (visit_offset + the most visits).",
        ge=0,
    )
    visit_offset: float = setting(50.0, "Gumbel search's constant c_visit. See value_scale.", ge=0)
    naive_depth: int = setting(3, "Length of the sequences that naive search tries.", ge=1, le=64)

    only_with: ClassVar[Mapping[str, str]] = {
        "search=puct": "q_bounds pb_c_init pb_c_base dirichlet_alpha dirichlet_fraction",
        "search=gumbel": "considered_actions value_scale visit_offset",
        "search=naive": "naive_depth",
        "search!=naive": "num_simulations policy_temperature q_scaling",
        "q_scaling=bounds": "q_bounds",
    }

    @model_validator(mode="after")
    def _bounds_rise(self) -> Self:
        if not self.q_bounds[0] < self.q_bounds[1]:
            raise ValueError(
                f"q_bounds should be a low and a higher value, but is {self.q_bounds}."
            )
        return self

    def require_room(self, batch: int, actions: int, state_size: int) -> None:
        """Raise `InputError` if searching this many positions at once would not fit in memory."""
        naive = self.search == "naive"
        nodes = actions**self.naive_depth if naive else self.num_simulations + 1
        needed = batch * nodes * 4 * ((8 if naive else 2) * state_size + 8 * actions)
        if needed > device_budget():
            size = f"{actions}^{self.naive_depth} sequences" if naive else f"{nodes:,} nodes"
            way = "Lower the depth, or use a tree search" if naive else "Lower num_simulations"
            raise InputError(
                f"A {self.search} search of {size} for {batch:,} positions needs about "
                f"{gigabytes(min(needed, 10**30))}, but there is memory for "
                f"{gigabytes(device_budget())}. {way}."
            )
