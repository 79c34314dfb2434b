"""Signed notes with Ed25519, as c2sp.org/signed-note defines them."""

import base64
import re
from dataclasses import dataclass
from hashlib import sha256
from typing import NamedTuple

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

_ED25519 = b"\x01"
_KEY = re.compile(r"([^\s+]+)\+([0-9a-f]{8})\+(\S+)")
_SIGNATURE_LINE = re.compile(r"— ([^\s+]+) (\S+)")
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f]")
_MAX_SIGNATURES = 100


class BadNote(ValueError):
    """A note, key or checkpoint that is malformed, or whose signature does not hold."""


def to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def from_base64(text: str) -> bytes:
    try:
        data = base64.b64decode(text, validate=True)
    except ValueError:
        data = None
    if data is None or to_base64(data) != text:
        raise BadNote(f"{text[:60]!r} is not base64")
    return data


class Signature(NamedTuple):
    name: str
    key_id: bytes
    signature: bytes

    def __str__(self) -> str:
        return f"— {self.name} {to_base64(self.key_id + self.signature)}\n"


@dataclass(frozen=True)
class Note:
    text: str
    signatures: tuple[Signature, ...]

    @classmethod
    def parse(cls, note: str) -> "Note":
        text, blank, block = note.rpartition("\n\n")
        if not blank or not block.endswith("\n") or _CONTROL.search(note):
            raise BadNote("not a signed note: expected text, a blank line and signature lines")
        lines = block[:-1].split("\n")
        if len(lines) > _MAX_SIGNATURES:
            raise BadNote(f"more than {_MAX_SIGNATURES} signatures")
        return cls(text + "\n", tuple(map(_parse_signature, lines)))

    def __str__(self) -> str:
        return self.text + "\n" + "".join(map(str, self.signatures))


def _parse_signature(line: str) -> Signature:
    match = _SIGNATURE_LINE.fullmatch(line)
    if not match or len(data := from_base64(match[2])) < 5:
        raise BadNote(f"{line[:60]!r} is not a signature line")
    return Signature(match[1], data[:4], data[4:])


def _parse_key(text: str) -> tuple[str, str, bytes]:
    match = _KEY.fullmatch(text)
    if not match:
        raise BadNote("not a key: expected NAME+ID+BASE64")
    data = from_base64(match[3])
    if len(data) != 33 or not data.startswith(_ED25519):
        raise BadNote("not an Ed25519 key")
    return match[1], match[2], data[1:]


@dataclass(frozen=True)
class Verifier:
    name: str
    public: bytes

    @classmethod
    def parse(cls, text: str) -> "Verifier":
        name, key_id, public = _parse_key(text.strip())
        verifier = cls(name, public)
        if verifier.key_id.hex() != key_id:
            raise BadNote("the key's id does not match its name and bytes")
        return verifier

    @property
    def key_id(self) -> bytes:
        return sha256(self.name.encode() + b"\n" + _ED25519 + self.public).digest()[:4]

    def __str__(self) -> str:
        return f"{self.name}+{self.key_id.hex()}+{to_base64(_ED25519 + self.public)}"

    def check(self, note: Note) -> None:
        """Raise BadNote unless this key signed the note. Other keys' signatures are ignored."""
        label = f"{self.name}+{self.key_id.hex()}"
        ours = [s for s in note.signatures if (s.name, s.key_id) == (self.name, self.key_id)]
        if not ours:
            raise BadNote(f"not signed by the key {label}")
        key = Ed25519PublicKey.from_public_bytes(self.public)
        try:
            for signature in ours:
                key.verify(signature.signature, note.text.encode())
        except InvalidSignature:
            raise BadNote(f"the signature by {label} does not match the text") from None


class Signer:
    def __init__(self, name: str, key: Ed25519PrivateKey | None = None) -> None:
        self._key = key or Ed25519PrivateKey.generate()
        self.verifier = Verifier(name, self._key.public_key().public_bytes_raw())

    @classmethod
    def parse(cls, text: str) -> "Signer":
        name, key_id, seed = _parse_key(text.strip().removeprefix("PRIVATE+KEY+"))
        signer = cls(name, Ed25519PrivateKey.from_private_bytes(seed))
        if signer.verifier.key_id.hex() != key_id:
            raise BadNote("the key's id does not match its name and bytes")
        return signer

    def secret(self) -> str:
        seed = to_base64(_ED25519 + self._key.private_bytes_raw())
        return f"PRIVATE+KEY+{self.verifier.name}+{self.verifier.key_id.hex()}+{seed}"

    def sign(self, text: str) -> Note:
        signature = self._key.sign(text.encode())
        return Note(text, (Signature(self.verifier.name, self.verifier.key_id, signature),))
