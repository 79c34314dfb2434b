"""Carrying a run into the threads, pools and processes that are started inside it.

Python copies no context to these, and the agent's libraries start them out of its sight. So the
first run wraps the few places in the standard library where work is handed over.
"""

import functools
from collections.abc import Callable
from typing import Any

from piper_ledger.agent.capture import scope as scopes
from piper_ledger.agent.capture.scope import ATTRIBUTE, VARIABLE, Scope

_Method = Callable[..., Any]
_POOL_METHODS = "apply_async map map_async starmap starmap_async imap imap_unordered"


@functools.cache
def install() -> None:
    from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
    from multiprocessing.pool import Pool
    from multiprocessing.process import BaseProcess
    from subprocess import Popen
    from threading import Thread

    _wrap(Thread, "start", _start)
    _wrap(BaseProcess, "start", _start)
    _wrap(Popen, "__init__", _spawn)
    # A pool's worker outlives the run that started it, so each piece of work brings its own.
    _wrap(ThreadPoolExecutor, "submit", _submit)
    _wrap(ProcessPoolExecutor, "submit", _submit)
    for name in _POOL_METHODS.split():
        _wrap(Pool, name, _submit)


def _wrap(owner: type, name: str, around: _Method) -> None:
    original = getattr(owner, name)

    @functools.wraps(original)
    def method(self: object, /, *args: Any, **kwargs: Any) -> Any:
        return around(original, self, *args, **kwargs)

    setattr(owner, name, method)


def _start(start: _Method, started: object, /) -> Any:
    setattr(started, ATTRIBUTE, scopes.current())
    return start(started)


def _spawn(initialise: _Method, process: object, /, *args: Any, **kwargs: Any) -> Any:
    import os

    # Given by position, `env` is the eleventh argument.
    if (scope := scopes.current()) and len(args) < 11:
        given = kwargs.get("env")
        kwargs["env"] = {**(os.environ if given is None else given), VARIABLE: scope.as_text()}
    return initialise(process, *args, **kwargs)


def _submit(submit: _Method, pool: object, /, *args: Any, **kwargs: Any) -> Any:
    if args:
        args = (functools.partial(_run_in, scopes.current(), args[0]), *args[1:])
    elif "func" in kwargs:
        kwargs["func"] = functools.partial(_run_in, scopes.current(), kwargs["func"])
    return submit(pool, *args, **kwargs)


def _run_in(scope: Scope | None, work: _Method, /, *args: Any, **kwargs: Any) -> Any:
    scopes.enter(scope)
    return work(*args, **kwargs)
