"""Keeping the thread pools of numpy and scipy out of the way of torch's, and of each other."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController

# The limit is the whole process's. Were overlapping calls each to set it, one would restore a 1.
_HOLDER = Lock()


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController().select(threading_layer="pthreads")


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold each BLAS that has a pool of its own to one thread.

    An idle pool spins, so work that passes from one library to the next is otherwise several times
    slower on all cores than on one.
    """
    with ExitStack() as stack:
        if _HOLDER.acquire(blocking=False):
            stack.callback(_HOLDER.release)
            stack.enter_context(_pools().limit(limits=1))
        yield
