"""The fixed limits of a host. Each check raises the `RefusedError` that a host would."""

import re

from .._errors import RefusedError
from .._host import EncodedCall
from ._json import digest, is_deeper_than

_KIB = 1 << 10
_MAX_ARGUMENTS_DEPTH = 256
_MAX_PAYLOAD_DEPTH = 128
_SIGNAL_NAME = re.compile(r"[A-Za-z0-9._:-]{1,128}")


def check_call(call: EncodedCall) -> None:
    """A tool call's name, key and arguments."""
    for what, text in [("tool's name", call.name), ("idempotency key", call.idempotency_key)]:
        if _size(text or "") > 16 * _KIB:
            raise _invalid(f"the {what} is longer than 16 KiB", "too-long")
    if call.idempotency_key == "":
        raise _invalid("the idempotency key is empty; give one, or leave it out", "empty-key")
    if call.arguments is None:
        return
    if is_deeper_than(call.arguments, _MAX_ARGUMENTS_DEPTH):
        message = f"the arguments nest more than {_MAX_ARGUMENTS_DEPTH} deep"
        raise _invalid(message, "arguments-too-deep")
    try:
        digest(call.arguments)
    except ValueError as why:
        raise _invalid(f"the arguments are not JSON: {why}", "arguments-not-object") from None
    if not call.arguments.lstrip().startswith("{"):
        raise _invalid("the arguments must be a JSON object", "arguments-not-object")


def check_state_key(key: str) -> None:
    """A key of the state, or a prefix of one."""
    if _size(key) > _KIB:
        raise _invalid("a key of the state is at most 1 KiB")


def check_payload(what: str, text: str | None) -> None:
    """JSON that the host keeps. `what` names it in the error."""
    if text is None:
        return
    if _size(text) > _KIB * _KIB:
        raise _invalid(f"{what} is larger than 1 MiB")
    if is_deeper_than(text, _MAX_PAYLOAD_DEPTH):
        raise _invalid(f"{what} nests more than {_MAX_PAYLOAD_DEPTH} deep")
    try:
        digest(text)
    except ValueError as why:
        raise _invalid(f"{what} is not JSON: {why}") from None


def check_message(message: str) -> None:
    """What a person is asked."""
    if not 1 <= _size(message) <= 16 * _KIB:
        raise _invalid("the message is from 1 byte to 16 KiB")


def check_signal_name(name: str) -> None:
    """It stands in a URL's path, so it cannot be only dots."""
    if not _size(name) or not _SIGNAL_NAME.fullmatch(name) or not name.strip("."):
        raise _invalid("a signal's name is 1 to 128 ASCII letters, digits and `._-:`")


def _size(text: object) -> int:
    if not isinstance(text, str):
        raise _invalid(f"{text!r} is not a string")
    return len(text.encode(errors="backslashreplace"))


def _invalid(message: str, reason: str = "malformed-request") -> RefusedError:
    return RefusedError("validation_error", message, details={"reason": reason})
