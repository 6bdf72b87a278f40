"""Python's garbage collector, which stops every stream of a replica while it runs."""

import gc

_YOUNG_OBJECTS = 10_000  # At the default of 700, a busy replica's packets are walked in flight.


def calm_collector() -> None:
    """Call it once start-up is over, so that no collection walks all that start-up made."""
    gc.freeze()
    gc.set_threshold(_YOUNG_OBJECTS)
