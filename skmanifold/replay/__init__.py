"""Population bursts in rest and sleep, and whether each was a path, a place or noise."""

from skmanifold.replay.bursts import find_bursts
from skmanifold.replay.events import Events, decode_events

__all__ = ["Events", "decode_events", "find_bursts"]
