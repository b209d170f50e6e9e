"""Reads what `packhost runs RUN --json` prints."""

import json
import os
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from .._errors import CallError, McpError, NotFoundError, RefusedError, TransportError
from .._raw import Raw
from ._recording import Recorded
from ._requests import from_journal

# A recorded failure has its code, but not its kind.
_TRANSPORT_CODES = {
    "ambiguous_external_outcome",
    "interop_version_unsupported",
    "mcp_mrtr_rounds_exceeded",
    "reconciled_failure",
    "result_invalid",
    "upstream_unavailable",
}


class RecordedRun(NamedTuple):
    """What a test can use of a run."""

    run_id: str
    started_ms: int
    input: Raw
    steps: list[Recorded]


def read_run(path: str | os.PathLike[str]) -> RecordedRun:
    """Raises a `ValueError` if the file is not a run."""
    data = Path(path).read_bytes()
    try:
        # A shell's redirect may add a byte order mark, or write UTF-16.
        return _run(Raw(data.decode(json.detect_encoding(data))).members())
    except (KeyError, IndexError, ValueError, TypeError, AttributeError) as why:
        problem = f"it has no {why}" if isinstance(why, KeyError) else "its JSON cannot be read"
        raise ValueError(
            f"{path} is not a recorded run ({problem}); "
            "write one with `packhost runs RUN --json > FILE`"
        ) from why


def _run(members: dict[str, Raw]) -> RecordedRun:
    calls = [call.members() for call in members["calls"].elements()]
    started_ms = round(datetime.fromisoformat(members["createdAt"].parse()).timestamp() * 1000)
    steps: list[Recorded] = []
    for call in calls:
        # A run that was stopped or is waiting has requests with no answer.
        if "result" not in call and "error" not in call:
            continue
        request = from_journal(call["request"].parse())
        answer = _rejection(call) if "error" in call else call["result"].raw
        ended_ms = started_ms + call.get("endedMs", Raw("0")).parse()
        steps.append(Recorded(len(steps), request, answer, ended_ms))
    return RecordedRun(members["runId"].parse(), started_ms, members["input"], steps)


def _rejection(call: dict[str, Raw]) -> CallError:
    error = call["error"]
    code = error.get("code")
    details = error.members()["details"]
    if code == "not_found":
        return NotFoundError(details.get("serverId"))
    if code == "mcp_error":
        return McpError(details.members()["error"])
    kind = TransportError if code in _TRANSPORT_CODES else RefusedError
    effect = details.get("effect", "none")
    retry = details.get("retry", "never")
    parsed = details.parse()
    # An earlier release's mismatch does not say how the key's write stands, but its record does.
    if parsed.get("reason") == "other-arguments" and "effectState" in call:
        parsed.setdefault("effectState", call["effectState"].parse())
    return kind(code, error.get("message"), effect, retry, parsed)
