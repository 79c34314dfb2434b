"""Record what an agent does, believes and predicts in a ledger that it cannot rewrite.

Only the names in `__all__` are public. Using them loads the standard library alone.
"""

# Each name is loaded on first use, since the `hook` command passes through here on every tool call.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from piper_ledger.agent.async_client import AsyncClient
    from piper_ledger.agent.client import Client
    from piper_ledger.agent.recorder import Receipt
    from piper_ledger.errors import (
        ConfigError,
        LedgerError,
        Refused,
        StalePremise,
        StalePremiseWarning,
        Unreachable,
    )

__all__ = [
    "AsyncClient",
    "Client",
    "ConfigError",
    "LedgerError",
    "Receipt",
    "Refused",
    "StalePremise",
    "StalePremiseWarning",
    "Unreachable",
]

_MODULES = {
    "AsyncClient": "agent.async_client",
    "Client": "agent.client",
    "Receipt": "agent.recorder",
}


def __getattr__(name: str) -> object:
    from importlib import import_module

    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'errors')}"), name)


def __dir__() -> list[str]:
    return list(__all__)
