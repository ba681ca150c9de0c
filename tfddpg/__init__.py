"""Reinforcement learning on TensorFlow. `__init__.pyi` lists the names, which load on first use."""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
#: Without the subpackages, so that `import *` leaves names such as `search` and `parts` alone.
__all__ = [name for name in _names if name not in ("parts", "search", "testing")]
