"""The settings that give a memory to an agent that learns from a replay."""

from collections.abc import Mapping
from typing import ClassVar, Self

from pydantic import model_validator

from tfddpg.agents.settings.off_policy import OffPolicyConfig
from tfddpg.core.settings import setting


class MemoryConfig(OffPolicyConfig):
    """A GRU, which is trained on sequences that begin from its stored states."""

    recurrent: bool = setting(
        False, "Give the agent a memory: a GRU, whose state joins its features.", fixed=True
    )
    gru_size: int = setting(64, "Width of the GRUs, if recurrent.", ge=1, le=2**16, fixed=True)
    sequence_length: int = setting(
        16, "Consecutive steps that a GRU's gradient runs through. It must divide batch_size.", ge=1
    )

    only_with: ClassVar[Mapping[str, str]] = {
        "recurrent=true": "gru_size sequence_length",
        "recurrent=false": "sample_recency",
    }

    @property
    def encoder_memory(self) -> int:
        return self.gru_size if self.recurrent and not self.multi_agent else 0

    @model_validator(mode="after")
    def _sequences_fit(self) -> Self:
        if not self.recurrent:
            return self
        if self.batch_size % self.sequence_length:
            raise ValueError(
                f"a batch holds whole sequences, but sequence_length={self.sequence_length} does "
                f"not divide batch_size={self.batch_size}. Change one of them."
            )
        for name in ("prioritized_replay", "her", "dataset", "offline"):
            if getattr(self, name):
                what = "learning from a log" if name == "offline" else name
                raise ValueError(
                    f"{what} cannot be combined with recurrent. Leave one of them out."
                )
        if self.encoder_memory and not self.shares_encoder:
            raise ValueError(
                "recurrent needs one encoder for the actor and the critic, since that holds the "
                "memory. Leave out share_encoder=false, actor_encoder and critic_encoder."
            )
        return self
