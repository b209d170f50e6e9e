"""`ctx.state`: what a pack keeps from one run to the next."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from ._host import Host
from ._raw import Raw, encode

T = TypeVar("T")


class StateEntry(NamedTuple):
    """A key as it was read. Its version rises with each change, and is 0 while it is absent."""

    key: str
    value: Any
    version: int


class State:
    """JSON values by key, for this pack and this tenant or end user.

    Each method may raise a `RefusedError`.
    """

    def __init__(self, host: Host) -> None:
        self._host = host

    def get(self, key: str, default: Any = None) -> Any:
        """A key's value, or `default` if it is absent."""
        entry = self.entry(key)
        return entry.value if entry.version else default

    def entry(self, key: str) -> StateEntry:
        """A key's value with its version, for `compare_and_set`."""
        found = self._host.get_state(key)
        if found is None:
            return StateEntry(key, None, 0)
        return StateEntry(key, Raw(found.value).parse(), found.version)

    def list(self, prefix: str = "") -> list[StateEntry]:
        """The entries whose keys start with `prefix`, in the order of their bytes."""
        entries: list[StateEntry] = []
        has_more = True
        while has_more:
            page, has_more = self._host.list_state(prefix, entries[-1].key if entries else None)
            entries += [StateEntry(key, Raw(text).parse(), version) for key, text, version in page]
        return entries

    def compare_and_set(self, key: str, version: int, value: object) -> bool:
        """Sets the key if it still has this version. Of two runs that try, one gets `False`."""
        return self._host.compare_and_set(key, version, encode(value))

    def compare_and_delete(self, key: str, version: int) -> bool:
        """Like `compare_and_set`, but deletes the key."""
        return self._host.compare_and_set(key, version, None)

    def update(self, key: str, change: Callable[[Any], T], default: Any = None) -> T:
        """Sets the key to what `change` makes of its value or of `default`, and gives that.

        If another run changes the key meanwhile, `change` is called again, so let it do
        nothing else.
        """
        while True:
            entry = self.entry(key)
            value = change(entry.value if entry.version else Raw.of(default).parse())
            if self.compare_and_set(key, entry.version, value):
                return value

    def set(self, key: str, value: object) -> None:
        """Sets the key, whatever it was."""
        self.update(key, lambda _: value)

    def delete(self, key: str) -> None:
        """Deletes the key, whatever it was."""
        while not self.compare_and_delete(key, self.entry(key).version):
            pass
