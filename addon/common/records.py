"""Read untrusted JSON by type, with errors that say where."""

import json
from collections.abc import Collection, Sequence
from typing import Any, NoReturn, TypeVar

from .errors import UserError

T = TypeVar("T")
Json = dict[str, Any]
REQUIRED: Any = object()
_LARGEST = 3.4e38  # Blender's numbers are float32
_NUMERIC = (float, int)
_EMPTY: Json = {}


class Record:
    """A JSON object. A property that is null counts as absent."""

    __slots__ = ("data", "where")

    def __init__(self, data: object, where: str) -> None:
        if type(data) is not dict:
            raise UserError(f"{where} must be a JSON object.")
        self.data: Json = data
        self.where = where

    @classmethod
    def parse(cls, text: bytes, where: str) -> "Record":
        try:
            return cls(json.loads(text.decode("utf-8-sig")), where)
        except UnicodeDecodeError:
            raise UserError(f"{where} is not UTF-8 text.") from None
        except RecursionError:
            raise UserError(f"{where} is nested too deeply.") from None
        except UserError:
            raise
        except ValueError as error:
            raise UserError(f"{where} is not valid JSON: {error}.") from None

    def __contains__(self, key: str) -> bool:
        return self.data.get(key) is not None

    def fail(self, problem: str) -> NoReturn:
        raise UserError(f"{self.where}: {problem}")

    def _absent(self, key: str, default: Any, wanted: str) -> Any:
        """The default, if the property is rightly absent. Anything else is an error."""
        value = self.data.get(key)
        if value is not None:
            self.fail(f"{key} must be {wanted}, not {json.dumps(value)[:40]}.")
        if default is REQUIRED:
            self.fail(f"{key} is missing.")
        return default

    def integer(self, key: str, default: int = REQUIRED, least: int = 0) -> int:
        if type(value := self.data.get(key)) is not int:
            if value is None and default is not REQUIRED:
                return default
            value = _whole(value)
        if type(value) is not int or not least <= value < 2**63:
            value = self._absent(key, default, f"a whole number from {least}")
        return value

    def number(self, key: str, default: float = REQUIRED) -> float:
        value: Any = self.data.get(key)
        if type(value) not in _NUMERIC or not -_LARGEST <= value <= _LARGEST:
            value = self._absent(key, default, "a finite number")
        return float(value)

    def numbers(self, key: str, count: int | None, default: Any = REQUIRED) -> tuple[float, ...]:
        values = self.data.get(key)
        if type(values) is list and count in (None, len(values)):
            found = [float(v) for v in values if type(v) in _NUMERIC and -_LARGEST <= v <= _LARGEST]
            if len(found) == len(values):
                return tuple(found)
        wanted = f"{count or 'a list of'} finite numbers"
        return self._absent(key, default, wanted)  # type: ignore[no-any-return]

    def flag(self, key: str) -> bool:
        value = self.data.get(key)
        if value is not None and type(value) is not bool:
            self._absent(key, False, "true or false")
        return bool(value)

    def text(self, key: str, default: str = "") -> str:
        value = self.data.get(key)
        return clean_text(value if type(value) is str else self._absent(key, default, "text"))

    def texts(self, key: str) -> list[str]:
        return [clean_text(value) for value in self._list(key, str, "a list of texts")]

    def choice(self, key: str, choices: Collection[T], default: T = REQUIRED) -> T:
        value = _whole(self.data.get(key))
        if type(value) not in (str, int) or value not in choices:
            value = self._absent(key, default, f"one of {', '.join(map(str, choices))}")
        return value  # type: ignore[no-any-return]

    def index(self, key: str, count: int) -> int:
        if type(value := self.data.get(key)) is int and 0 <= value < count:
            return value
        return self._checked(key, self.integer(key), count)

    def indices(self, key: str, count: int) -> list[int]:
        return [self._checked(key, i, count) for i in self._list(key, int, "a list of indices")]

    def lookup(self, key: str, items: Sequence[T]) -> T | None:
        """The item that an optional index refers to."""
        return None if self.data.get(key) is None else items[self.index(key, len(items))]

    def child(self, key: str) -> "Record":
        """An object inside this one; an empty one if it is absent."""
        value = self.data.get(key)
        return Record(_EMPTY if value is None else value, f"{self.where}, {key}")

    def extension(self, name: str) -> "Record | None":
        if "extensions" not in self or name not in (extensions := self.child("extensions")):
            return None
        return Record(extensions.data[name], f"{self.where} ({name})")

    def children(self, key: str, label: str) -> list["Record"]:
        """A list of objects, each known as `label` and its index."""
        items = self._list(key, dict, "a list of objects")
        return [Record(item, f"{label} {index}") for index, item in enumerate(items)]

    def _list(self, key: str, kind: type, wanted: str) -> list[Any]:
        values = self.data.get(key)
        if values is None:
            return []
        if type(values) is list and kind is int:
            values = list(map(_whole, values))
        if type(values) is list and all(type(value) is kind for value in values):
            return values
        return list(self._absent(key, (), wanted))

    def _checked(self, key: str, index: int, count: int) -> int:
        if not 0 <= index < count:
            self.fail(f"{key} refers to number {index}, and there are {count}.")
        return index


def _whole(value: Any) -> Any:
    """JSON makes no difference between 4.0 and 4."""
    return int(value) if type(value) is float and value.is_integer() else value


def clean_text(text: str) -> str:
    """Without the two things that JSON can spell and a C string cannot hold."""
    return text.encode(errors="replace").decode().replace("\0", "")
