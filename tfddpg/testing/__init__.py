"""The conformance suite, which every built-in algorithm passes. Run it on one of your own."""

from tfddpg.testing.checks import (
    CHECKS,
    check_algorithm,
    check_learning,
    check_loading,
    check_one_score,
    check_resuming,
    check_seeding,
    check_time_limits,
    check_units,
)

__all__ = [
    "CHECKS",
    "check_algorithm",
    "check_learning",
    "check_loading",
    "check_one_score",
    "check_resuming",
    "check_seeding",
    "check_time_limits",
    "check_units",
]
