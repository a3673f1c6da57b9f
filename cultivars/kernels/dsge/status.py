"""Whether a model has a likelihood at some parameters and, if not, why."""

SOLVED = 0
UNDEFINED = 1
NO_STEADY_STATE = 2
WRONG_STEADY_STATE = 3
INDETERMINATE = 4
EXPLOSIVE = 5
RANK_FAILURE = 6
UNIT_ROOT = 7
SINGULAR = 8

REASONS = (
    "solved",
    "undefined",
    "no_steady_state",
    "wrong_steady_state",
    "indeterminate",
    "no_stable_solution",
    "rank_failure",
    "unit_root",
    "singular",
)
