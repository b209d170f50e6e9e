"""A component's stdout and stderr."""

import io
import os
import sys
from collections.abc import Callable
from typing import Any


class _Descriptor(io.RawIOBase):
    """Writes to a descriptor, unless `divert` is set."""

    def __init__(self, number: int) -> None:
        self._number = number
        self.divert: Callable[[str], None] | None = None

    def fileno(self) -> int:
        return self._number

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        if self.divert is None:
            return os.write(self._number, data)
        self.divert(bytes(data).decode(errors="backslashreplace").removesuffix("\n"))
        return len(data)


class Streams:
    """Takes the place of Python's own.

    The C library keeps a handle from its first write to a descriptor. One from a build would
    mean nothing in a run, so what a build prints must go another way.
    """

    def __init__(self, divert: Callable[[str], None]) -> None:
        self._descriptors = [_Descriptor(1), _Descriptor(2)]
        self._texts = []
        for name, descriptor in zip(["stdout", "stderr"], self._descriptors, strict=True):
            descriptor.divert = divert
            text = io.TextIOWrapper(
                io.BufferedWriter(descriptor), "utf-8", "backslashreplace", line_buffering=True
            )
            setattr(sys, name, text)
            setattr(sys, f"__{name}__", text)
            self._texts.append(text)

    def flush(self) -> None:
        for text in self._texts:
            if not text.closed:
                text.flush()

    def end_diversion(self) -> None:
        self.flush()
        for descriptor in self._descriptors:
            descriptor.divert = None
