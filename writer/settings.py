"""What the writer is told when it starts."""

from dataclasses import dataclass
from pathlib import Path

from ledger.roles import Grants

YEAR_S = 366 * 86_400


@dataclass(frozen=True)
class Files:
    ledger: Path
    checkpoint: Path
    signing_key: Path
    verifier_key: Path


@dataclass(frozen=True)
class Settings:
    files: Files
    socket: Path
    grants: Grants
    horizon_s: int = YEAR_S
