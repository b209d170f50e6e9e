"""The state of a `FakeHost`."""

from collections.abc import Callable

from .._errors import CallError
from .._host import EncodedEntry
from .._raw import Raw
from . import _requests as requests
from . import _rules as rules
from ._recording import Recorded, Recording
from ._requests import Request


class FakeState:
    """Values by key, which start as what a recorded run found.

    A recorded answer is given only while the keys that it covers have been changed just as
    they had been in the recording. So code that writes something else reads its own values.
    """

    def __init__(self, recording: Recording, replay: Callable[[Recorded], str | CallError]) -> None:
        self._recording = recording
        self._replay = replay
        self._entries: dict[str, EncodedEntry] = {}
        self._last_version = 0
        self._recorded_changes = [step for step in recording.steps if _is_change(step)]
        self._departed: set[str] = set()
        """The keys that have had a change which the recording lacks."""
        self._seed()

    def entries(self) -> list[EncodedEntry]:
        """All entries, in the order of their keys."""
        return sorted(self._entries.values())

    def put(self, key: str, value: str | None) -> None:
        """Sets or deletes a key, whatever it was."""
        _check_change(key, value)
        self._last_version += 1
        self._departed.add(key)
        self._store(key, value, self._last_version)

    def get(self, key: str) -> EncodedEntry | None:
        """As `Host.get_state`."""
        rules.check_state_key(key)
        if answer := self._recorded(requests.of("get", key=key), key.__eq__):
            self._entries.pop(key, None)
            self._entries.update((entry.key, entry) for entry in _entries_in("get", answer))
        return self._entries.get(key)

    def page(self, prefix: str, after: str | None) -> tuple[list[EncodedEntry], bool]:
        """As `Host.list_state`."""
        rules.check_state_key(prefix)

        def covers(key: str) -> bool:
            return key.startswith(prefix) and (after is None or key > after)

        if answer := self._recorded(requests.of("list", prefix=prefix, after=after), covers):
            entries = _entries_in("list", answer)
            self._entries.update((entry.key, entry) for entry in entries)
            return entries, answer.get("hasMore")
        return [entry for entry in self.entries() if covers(entry.key)], False

    def compare_and_set(self, key: str, version: int, value: str | None) -> bool:
        """As `Host.compare_and_set`."""
        _check_change(key, value)
        request = requests.of("compareAndSet", key=key, version=version, value=value)
        if answer := self._recorded(request, key.__eq__):
            new_version = answer.parse()
            if new_version is not None:
                self._store(key, value, new_version)
            return new_version is not None
        if version != (self._entries[key].version if key in self._entries else 0):
            return False
        self.put(key, value)
        return True

    def _store(self, key: str, value: str | None, version: int) -> None:
        if value is None:
            self._entries.pop(key, None)
        else:
            self._entries[key] = EncodedEntry(key, value, version)

    def _recorded(self, request: Request, covers: Callable[[str], bool]) -> Raw | None:
        candidates = self._recording.unused(request)
        if not candidates or any(map(covers, self._departed)):
            return None
        changes = [step for step in self._recorded_changes if covers(step.request.fields["key"])]
        for step in candidates:
            if all(change.is_used == (change.position < step.position) for change in changes):
                answer = self._replay(step)
                if isinstance(answer, CallError):
                    raise answer
                return Raw(answer)
        return None

    def _seed(self) -> None:
        """Gives each key the value that the run first read, unless it had changed the key."""
        known: set[str] = set()
        for step in self._recording.steps:
            kind, fields = step.request
            if isinstance(step.answer, CallError):
                continue
            for entry in _entries_in(kind, Raw(step.answer)):
                self._last_version = max(self._last_version, entry.version)
                if entry.key not in known:
                    self._entries[entry.key] = entry
                known.add(entry.key)
            if _is_change(step):
                self._last_version = max(self._last_version, int(step.answer))
            if kind == "get" or _is_change(step):
                known.add(fields["key"])


def _check_change(key: str, value: str | None) -> None:
    rules.check_state_key(key)
    rules.check_payload("the value", value)


def _is_change(step: Recorded) -> bool:
    is_accepted = isinstance(step.answer, str) and step.answer != "null"
    return step.request.kind == "compareAndSet" and is_accepted


def _entries_in(kind: str, answer: Raw) -> list[EncodedEntry]:
    found = []
    if kind == "get" and answer.raw != "null":
        found = [answer]
    elif kind == "list":
        found = answer.members()["entries"].elements()
    return [
        EncodedEntry(entry.get("key"), entry.members()["value"].raw, entry.get("version"))
        for entry in found
    ]
