"""The package's inner objects as plain data: dicts, lists, arrays, numbers and tags.

A tag, and not a class's path, says what a dict stands for. So a class can move or be renamed
without a new format.
"""

from collections.abc import Callable
from dataclasses import field, fields, is_dataclass
from typing import Any

import numpy as np
import torch
from scipy import sparse

#: The key that holds a dict's tag.
KIND = "__kind__"

TRANSIENT = {"transient": True}
_CLASSES: dict[str, type] = {}
_TAGS: dict[type, str] = {}


def saved_as[T](tag: str) -> Callable[[type[T]], type[T]]:
    """Save a dataclass or a named tuple as a dict of its fields, under this tag."""

    def register(cls: type[T]) -> type[T]:
        _CLASSES[tag], _TAGS[cls] = cls, tag
        return cls

    return register


def transient(**default: Any) -> Any:
    """A dataclass's field that is not saved, since no answer depends on it."""
    return field(**default, metadata=TRANSIENT)


def _saved_fields(cls: Any) -> list[str]:
    if is_dataclass(cls):
        return [each.name for each in fields(cls) if not each.metadata]
    return list(cls._fields)


def convert(value: Any, change: Callable[[Any, Callable[[Any], Any]], Any]) -> Any:
    """Apply ``change(part, recurse)`` all through `value`. What was shared stays shared."""
    done: dict[int, tuple[Any, Any]] = {}

    def recurse(part: Any) -> Any:
        if id(part) not in done:
            if type(part) in (list, tuple):
                done[id(part)] = part, type(part)(map(recurse, part))
            elif type(part) is dict and KIND not in part:
                done[id(part)] = part, {key: recurse(each) for key, each in part.items()}
            else:
                done[id(part)] = part, change(part, recurse)
        return done[id(part)][1]

    return recurse(value)


def to_plain(value: Any) -> Any:
    """Whatever has no tag, such as the user's own objects, is left as it is."""

    def change(part: Any, recurse: Callable[[Any], Any]) -> Any:
        if type(part) in _TAGS:
            saved = {name: recurse(getattr(part, name)) for name in _saved_fields(type(part))}
            return {KIND: _TAGS[type(part)], **saved}
        if isinstance(part, sparse.csr_array):
            arrays = part.data, part.indices, part.indptr
            return {KIND: "sparse", "arrays": arrays, "shape": part.shape}
        if isinstance(part, torch.Tensor):
            return {KIND: "tensor", "array": part.cpu().numpy()}
        return part

    return convert(value, change)


def from_plain(value: Any) -> Any:
    """The inverse of `to_plain`, with tensors on the CPU."""

    def change(part: Any, recurse: Callable[[Any], Any]) -> Any:
        if type(part) is not dict:
            return part
        if part[KIND] == "sparse":
            return sparse.csr_array(part["arrays"], part["shape"])
        if part[KIND] == "tensor":
            return torch.from_numpy(np.array(part["array"]))
        # No field may fall back on today's default, which a later release is free to change.
        cls = _CLASSES[part[KIND]]
        return cls(**{name: recurse(part[name]) for name in _saved_fields(cls)})

    return convert(value, change)
