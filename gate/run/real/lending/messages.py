"""The messages between a lender and a borrower.

A loan is one connection. The lender begins with an `Offer`. The borrower hangs up or sends `Borrow`, and then
gets any number of `Waiting`, followed by `Granted`, `Busy` or `Refused`. During the loan it sends `Question`s
about the server, and `Hide`. The loan ends with `Return`, or when the connection closes.
"""

import json
from typing import Literal

import msgspec

from gate.findings import Finding
from gate.lockfile import ImageLock

PROTOCOL = 1  # Raise it whenever a message changes.

Subject = Literal["trouble", "health", "log", "lost", "watched", "wanted"]


class Offer(msgspec.Struct, tag=True):
    """Tells whoever connects which gate this is, and which stack it lends."""

    protocol: int
    gate_version: str
    lock: ImageLock


class Borrow(msgspec.Struct, tag=True):
    """Asks for the stack."""

    name: str  # shown to those who wait for this borrower; all the workers of one pytest session share it
    pid: int
    yields: bool = False  # It does not queue behind another borrower, and returns the stack when one comes.


class Waiting(msgspec.Struct, tag=True):
    """Says why a borrower does not have the stack yet."""

    reason: str
    holder: Borrow | None = None


class Busy(msgspec.Struct, tag=True):
    """Tells a borrower that yields that it cannot have the stack now."""

    reason: str


class Refused(msgspec.Struct, tag=True):
    """Says that the stack cannot be lent any more, because it failed to start or to restart."""

    findings: list[Finding]


class Granted(msgspec.Struct, tag=True):
    """Begins a loan of the empty stack. The first four fields are those of `gate.server.Server`."""

    url: str
    poll_seconds: float
    settle_seconds: float
    lag_is_exact: bool
    warnings: list[Finding]  # of the start or the reset that prepared the stack for this loan
    restarted_because: str | None


class Question(msgspec.Struct, tag=True):
    """Asks about the lent server, or who else wants it."""

    number: int
    subject: Subject


class Answer(msgspec.Struct, tag=True):
    """Answers the question with the same number."""

    number: int
    value: str | bool | None


class Hide(msgspec.Struct, tag=True):
    """Names the credentials that have reached the server, so that the lender can mask them in its logs."""

    credentials: list[str]


class Return(msgspec.Struct, tag=True):
    """Ends a loan. Without this message the lender assumes that the stack was used."""

    was_used: bool
    touched_urns: list[str]
    idle_seconds: float = 0.0  # for how long the consumers are known to have been done with every write


class Listening(msgspec.Struct, tag=True):
    """Tells the process that started a lender where to find it."""

    socket: str
    lock: ImageLock


class Ended(msgspec.Struct, tag=True):
    """Tells the process that started a lender how it ended."""

    failure: list[Finding] = []  # why the stack did not start, or could not be restarted
    teardown: list[Finding] = []
    borrowers: list[str] = []  # the name of each that had the stack
    notes: list[str] = []


Message = (
    Offer
    | Borrow
    | Waiting
    | Busy
    | Refused
    | Granted
    | Question
    | Answer
    | Hide
    | Return
    | Listening
    | Ended
)


def encode(message: Message) -> bytes:
    """Return a message as one line of JSON."""
    # msgspec's own encoder refuses half a surrogate pair, which a URN or a path may hold.
    return json.dumps(msgspec.to_builtins(message)).encode() + b"\n"


def decode(line: bytes) -> Message:
    """Return the message in a line, or raise ValueError if it is none."""
    try:
        message: Message = msgspec.convert(json.loads(line), Message)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None
    return message
