"""The requests of a recorded run, with their answers."""

import difflib
from dataclasses import dataclass

from .._errors import CallError, NotFoundError, RefusedError
from ._requests import Request

_MAX_COMPARED = 500
_MAX_SHOWN = 2000


@dataclass
class Recorded:
    """One request, and what it got."""

    position: int
    request: Request
    answer: str | CallError
    ended_ms: int
    """The run's clock afterwards."""
    is_used: bool = False

    @property
    def was_refused(self) -> bool:
        """Whether the host answered without turning to a server."""
        return isinstance(self.answer, RefusedError | NotFoundError)


class Recording:
    """Finds the recorded answer to a request."""

    def __init__(self, steps: list[Recorded]) -> None:
        self.steps = steps
        self._by_identity: dict[str, list[Recorded]] = {}
        for step in steps:
            self._by_identity.setdefault(step.request.identity(), []).append(step)

    def unused(self, request: Request) -> list[Recorded]:
        """The answers to equal requests that have not been given yet, in recorded order."""
        if not self.steps:
            return []
        equal = self._by_identity.get(request.identity())
        equal = equal or self._by_identity.get(request.abridged().identity(), [])
        return [step for step in equal if not step.is_used]

    def find(self, request: Request) -> Recorded | None:
        """The first of `unused`."""
        return next(iter(self.unused(request)), None)

    def contrast(self, request: Request) -> str:
        """Shows a request that has no answer beside the nearest one, to end a message with."""
        asked = str(request)

        def nearness(step: Recorded) -> tuple[int, bool, float]:
            fields = step.request.fields
            same = sum(fields.get(name) == value for name, value in request.fields.items())
            texts = (asked[:_MAX_COMPARED], str(step.request)[:_MAX_COMPARED])
            return same, not step.is_used, difflib.SequenceMatcher(None, *texts).quick_ratio()

        alike = [step for step in self.steps if step.request.kind == request.kind]
        nearest = max(alike or self.steps, key=nearness, default=None)
        shown = "none" if nearest is None else _shortened(str(nearest.request))
        if nearest and nearest.is_used:
            shown += " (its answer has been given)"
        return (
            ", and the recording has none; script one with an `on_…` method"
            f"\n  the request:      {_shortened(asked)}"
            f"\n  nearest recorded: {shown}"
        )


def _shortened(text: str) -> str:
    return text if len(text) <= _MAX_SHOWN else text[:_MAX_SHOWN] + "…"
