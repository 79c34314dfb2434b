"""Waiting for the ledger without holding up an event loop."""

from collections.abc import Callable
from typing import Any, TypeVar

Result = TypeVar("Result")


async def off_the_loop(work: Callable[..., Result], /, *args: Any) -> Result:
    """Cancellation reaches the caller at once, and the work is finished all the same."""
    import asyncio

    try:
        future = asyncio.get_running_loop().run_in_executor(None, work, *args)
    except RuntimeError:  # another kind of event loop, or one that is shutting down
        future = None
    return work(*args) if future is None else await asyncio.shield(future)
