"""`ctx.state`: what a pack keeps from one run to the next."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from ._decode import decode
from ._host import EncodedEntry, Host
from ._raw import Raw, encode

T = TypeVar("T")


class StateEntry(NamedTuple):
    """A key as it was read. Its version rises with each change, and is 0 while it is absent."""

    key: str
    value: Any
    version: int


class State:
    """JSON values by key, for this pack and this tenant or end user.

    A value is read as plain JSON, or as `kind`, which is any type that a node can take.
    Each method may raise a `RefusedError`.
    """

    def __init__(self, host: Host) -> None:
        self._host = host

    def get(self, key: str, default: Any = None, *, kind: Any = Any) -> Any:
        """A key's value, or `default` if it is absent."""
        entry = self.entry(key, kind=kind)
        return entry.value if entry.version else default

    def entry(self, key: str, *, kind: Any = Any) -> StateEntry:
        """A key's value with its version, for `compare_and_set`."""
        found = self._host.get_state(key)
        if found is None:
            return StateEntry(key, None, 0)
        return _decoded(found, kind)

    def list(self, prefix: str = "", *, kind: Any = Any) -> list[StateEntry]:
        """The entries whose keys start with `prefix`, in the order of their bytes."""
        entries: list[StateEntry] = []
        has_more = True
        while has_more:
            page, has_more = self._host.list_state(prefix, entries[-1].key if entries else None)
            entries += [_decoded(entry, kind) for entry in page]
        return entries

    def compare_and_set(self, key: str, version: int, value: object) -> bool:
        """Sets the key if it still has this version. Of two runs that try, one gets `False`."""
        return self._host.compare_and_set(key, version, encode(value))

    def compare_and_delete(self, key: str, version: int) -> bool:
        """Like `compare_and_set`, but deletes the key."""
        return self._host.compare_and_set(key, version, None)

    def update(
        self, key: str, change: Callable[[Any], T], default: Any = None, *, kind: Any = Any
    ) -> T:
        """Sets the key to what `change` makes of its value or of `default`, and gives that.

        If another run changes the key meanwhile, `change` is called again, so let it do
        nothing else.
        """
        while True:
            entry = self.entry(key, kind=kind)
            value = change(entry.value if entry.version else _copy(default, kind))
            if self.compare_and_set(key, entry.version, value):
                return value

    def set(self, key: str, value: object) -> None:
        """Sets the key, whatever it was."""
        self.update(key, lambda _: value)

    def delete(self, key: str) -> None:
        """Deletes the key, whatever it was."""
        while not self.compare_and_delete(key, self.entry(key).version):
            pass


def _decoded(entry: EncodedEntry, kind: Any) -> StateEntry:
    value = decode(kind, Raw(entry.value), f"state[{entry.key!r}]")
    return StateEntry(entry.key, value, entry.version)


def _copy(default: object, kind: Any) -> Any:
    """`change` may alter what it is given, and may be called again."""
    return None if default is None else decode(kind, Raw.of(default), "default")
