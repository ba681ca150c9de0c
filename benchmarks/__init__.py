"""Long runs and timings. `python -m benchmarks` lists them."""

from pathlib import Path

ROOT = Path(__file__).parents[1]
PEERS = ROOT / "benchmarks" / "peers"
