"""The one place where a pointer crosses to C, after its array has been checked."""

import ctypes
import functools
import math
import re
from collections.abc import Callable

import numpy as np

from ..common.arrays import Array
from .layouts import layout_in_library, layout_of
from .signatures import SIGNATURES

_SCALARS = {
    "int": ctypes.c_int,
    "size": ctypes.c_size_t,
    "float": ctypes.c_float,
    "fallible": ctypes.c_ssize_t,
    "void": None,
}
_ELEMENTS: dict[str, np.dtype[np.generic]] = {
    "int": np.dtype("i4"),
    "float": np.dtype("f4"),
    "double": np.dtype("f8"),
}
_FUNCTION = re.compile(r"(\w+) (\w+)\((.*?)\);", re.DOTALL)
_PARAMETER = re.compile(r"(const )?(\w+) (\w+)(?:\[(.*?)\])?")
_word_at, _OBJECT_HEAD = ctypes.c_size_t.from_address, object.__basicsize__

Argument = Array | int | float | None  # None is a null pointer


class _Pointer:
    """A parameter that takes an array."""

    def __init__(
        self, library: ctypes.CDLL, place: int, name: str, kind: str, is_written: bool
    ) -> None:
        self.place, self.name = place, name
        self.is_written, self.is_strided = is_written, kind == "strided"
        self.dtype = _ELEMENTS.get(kind)  # None takes any, and counts bytes
        self.record = layout_in_library(library, kind) if kind[0].isupper() else None
        size = self.record.size if self.record else 1 if self.dtype is None else self.dtype.itemsize
        self.alignment = math.gcd(size, 8)

    def fault(self, array: Array, length: int) -> str | None:
        flags = array.flags
        if self.is_written and not flags.writeable:
            return "is read-only"
        if self.is_strided:
            sound = has_contiguous_rows(array) and len(array) >= length
            return None if sound else f"is not {length} rows that are each contiguous"
        if not flags.c_contiguous:
            return "is not contiguous"
        if self.dtype is not None and array.dtype != self.dtype:
            return f"is {array.dtype}, not {self.dtype}"
        if self.record and (found := layout_of(array.dtype)) != self.record:
            return f"has the layout {found}, not {self.record}"
        size = array.nbytes if self.dtype is None and not self.record else array.size
        return f"has {size} elements, and needs {length}" if size < length else None


class Library:
    def __init__(self, library: ctypes.CDLL) -> None:
        self._functions = {
            name: _Function(library, result, name, parameters)
            for result, name, parameters in _FUNCTION.findall(SIGNATURES)
        }

    def call(self, name: str, *arguments: Argument) -> int:
        return int(self._functions[name](arguments) or 0)

    def call_float(self, name: str, *arguments: Argument) -> float:
        return self._functions[name](arguments)


class _Function:
    def __init__(self, library: ctypes.CDLL, result: str, name: str, parameters: str) -> None:
        declared = _PARAMETER.findall(parameters)
        self._name, self._native = name, getattr(library, name)
        self._native.restype, self._is_fallible = _SCALARS[result], result == "fallible"
        self._native.argtypes = [
            ctypes.c_void_p if length else _SCALARS[kind] for _, kind, _, length in declared
        ]
        self._pointers = [
            _Pointer(library, place, label, kind, is_written=not const)
            for place, (const, kind, label, length) in enumerate(declared)
            if length
        ]
        names = ", ".join(label for _, _, label, _ in declared)
        self._formula = f"lambda {names}: [{', '.join(length or '1' for *_, length in declared)}]"

    @functools.cached_property
    def _lengths(self) -> Callable[..., list[int]]:
        lengths: Callable[..., list[int]] = eval(self._formula)  # the text is our own SIGNATURES
        return lengths

    def __call__(self, arguments: tuple[Argument, ...]) -> float:
        passed, copies, lengths = list(arguments), [], self._lengths(*arguments)
        for pointer in self._pointers:
            if isinstance(array := arguments[pointer.place], np.ndarray):
                if fault := pointer.fault(array, lengths[pointer.place]):
                    raise TypeError(f"{self._name}: {pointer.name} {fault}.")
                address = _address(array)
                if address % pointer.alignment:  # as an array that came over the network may be
                    if pointer.is_written:
                        raise TypeError(f"{self._name}: {pointer.name} is not aligned.")
                    copies.append(array.copy())
                    address = _address(copies[-1])
                passed[pointer.place] = address
            elif array is not None:
                raise TypeError(f"{self._name}: {pointer.name} is not an array.")
        result: float = self._native(*passed)
        if self._is_fallible and result < 0:
            raise MemoryError(self._name)
        return result


def _address(array: Array) -> int:
    """Read the pointer as numpy's `PyArray_DATA` does, which is far quicker than `array.ctypes`."""
    return _word_at(id(array) + _OBJECT_HEAD).value


def has_contiguous_rows(rows: Array) -> bool:
    return rows.strides[0] >= 0 and (rows.ndim == 1 or rows.strides[1:] == (rows.itemsize,))
