"""What the configs of other systems have in common."""

from typing import Any, ClassVar

from pydantic import ConfigDict

from tfddpg.core.settings import Settings


class PortedConfig(Settings):
    """Fields in another system's spelling. All apply, set or not, in place of any preset."""

    model_config = ConfigDict(frozen=False, validate_assignment=True)

    #: The one algorithm that the class is for, if it is for one.
    algorithm: ClassVar[str | None] = None

    def __setattr__(self, name: str, value: Any) -> None:
        given = {field: getattr(self, field) for field in self.model_fields_set}
        type(self)(**given | {name: value})  # it raises `InputError`, and changes nothing
        super().__setattr__(name, value)

    def to_settings(self) -> dict[str, Any]:
        """The same in the library's own names, as `config` takes them."""
        raise NotImplementedError

    def as_layer(self) -> dict[str, Any]:
        """What it adds to a run's settings."""
        return self.to_settings()
