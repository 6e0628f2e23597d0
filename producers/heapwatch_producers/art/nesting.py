"""Works out which method runs when, for a block of one thread's records at once."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

type Integers = NDArray[np.int64]

# The low bits of a record's method word: 0 enters, 1 returns, and 2 is left by an exception.
ACTION_BITS = 3
RETURN = 1
_NO_METHOD = -1


class Nesting(NamedTuple):
    # The method that runs from each record to the next, or -1.
    running: Integers
    # The frames that are open after the last record, outermost first.
    stack: Integers


def nesting_of(words: Integers) -> Nesting | None:
    """None unless every exit is of the innermost open frame."""
    if not len(words):
        return Nesting(words, words)
    actions = words & ACTION_BITS
    methods, is_entry = words - actions, actions == 0
    depths = np.cumsum(2 * is_entry.view(np.int8) - 1)
    if depths.min() < 0 or actions.max() == ACTION_BITS:
        return None
    # Among the records that lead to one depth, the method that runs is the one that was last entered.
    order = np.argsort(depths.astype(np.min_scalar_type(depths.max())), kind="stable")
    last_entry = np.maximum.accumulate(np.arange(len(order)) * is_entry[order])
    running = np.empty_like(methods)
    running[order] = methods[order[last_entry]]
    running[depths == 0] = _NO_METHOD
    if not np.all(is_entry[1:] | (methods[1:] == running[:-1])):
        return None
    last_at_depth = order[np.cumsum(np.bincount(depths)) - 1]
    return Nesting(running, running[last_at_depth[1 : depths[-1] + 1]])
