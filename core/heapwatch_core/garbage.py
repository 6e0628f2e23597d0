"""Python's own collector, in a process that makes events by the million."""

import atexit
import gc

_OBJECTS_PER_COLLECTION = 200_000


def spare_the_garbage_collector() -> None:
    """Events hold no cycles, yet by default they and all imports are searched for some again and again."""
    gc.freeze()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)
