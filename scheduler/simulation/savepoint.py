"""Rolling a run back to an earlier moment, so that several futures can start from one state.

A run is a graph of objects that its scheduler, plugins and controllers own. `Savepoint` records what each mutable
object in the graph holds. To roll back, it compares the contents by identity and writes back those that differ. Every
object keeps its own identity, so callbacks, closures and views of arrays stay valid.
"""

import gc
import re
from array import array
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, timedelta, tzinfo
from enum import Enum
from fractions import Fraction
from functools import _lru_cache_wrapper, cache, cmp_to_key, partial
from itertools import chain, compress, count, repeat
from operator import attrgetter, is_not, itemgetter, methodcaller, ne
from random import Random
from types import (
    BuiltinFunctionType,
    CellType,
    FunctionType,
    MappingProxyType,
    MemberDescriptorType,
    MethodDescriptorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
    NoneType,
    WrapperDescriptorType,
)
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct, structs

# These never change, and hold nothing that does.
_ATOMS = (NoneType, int, float, str, bytes, range, slice, Fraction, Enum, date, timedelta, tzinfo, re.Pattern)
_CODE = (
    type,
    ModuleType,
    MethodDescriptorType,
    WrapperDescriptorType,
    attrgetter,
    itemgetter,
    np.generic,
    np.dtype,
    np.ufunc,
)
# These never change, but what they hold may.
_HOLDERS: tuple[type, ...] = (
    tuple,
    frozenset,
    partial,
    methodcaller,
    MethodType,
    MethodWrapperType,
    BuiltinFunctionType,
    MappingProxyType,
)
_HOLDERS += (type({}.keys()), type({}.values()), type({}.items()), type(cmp_to_key(max)))
# CPython's flag for a type that is written in C, whose instances may have state that no attribute shows.
_IMMUTABLE_TYPE = 1 << 8
_UNSET = object()


class UnsupportedObjectError(TypeError):
    """The graph has an object that cannot be rolled back, such as a generator."""


class Savepoint:
    def __init__(self, root: object, *, shared: object = None, constants: tuple[type, ...] = ()) -> None:
        """Save all that `root` leads to, except what `shared` leads to and the instances of `constants`."""
        walk = _Walk(constants)
        walk.objects(shared, strict=False)
        by_kind: dict[_Kind, list[Any]] = {}
        for kind, found in walk.objects(root, strict=True):
            by_kind.setdefault(kind, []).append(found)
        try:
            self._parts = [(_ByIdentity if kind.parts else _ByValue)(kind, found) for kind, found in by_kind.items()]
        except AttributeError as unset_slot:
            raise UnsupportedObjectError(unset_slot) from None

    def roll_back(self) -> int:
        """Return how many objects had changed."""
        return sum(part.roll_back() for part in self._parts)


class _Kind(NamedTuple):
    """How to save and restore the mutable objects of one type."""

    save: Callable[[Any], Any]
    restore: Callable[[Any, Any], object]
    parts: tuple[Callable[[Any], Iterable[Any]], ...] = ()
    """Each lists some of an object's contents. With none, what `save` returns is compared with `==`."""
    size: Callable[[Any], int] | None = None
    """None if the number of its contents is fixed."""


class _ByIdentity:
    """The contents of many objects in one list, so that comparing them runs no Python code for each object."""

    def __init__(self, kind: _Kind, objects: Sequence[Any]) -> None:
        self._kind, self._objects = kind, objects
        self._saved = list(map(kind.save, objects))
        self._contents = [list(chain.from_iterable(map(part, objects))) for part in kind.parts]
        self._sizes = list(map(kind.size or (lambda own: len(list(kind.parts[0](own)))), objects))
        self._owners = list(chain.from_iterable(map(repeat, range(len(objects)), self._sizes)))

    def roll_back(self) -> int:
        kind, objects, changed = self._kind, self._objects, 0
        if kind.size:
            # This comes first, so that the contents line up.
            changed += self._restore(compress(count(), map(ne, map(kind.size, objects), self._sizes)))
        for part, contents in zip(kind.parts, self._contents, strict=True):
            differs = map(is_not, chain.from_iterable(map(part, objects)), contents)
            changed += self._restore(compress(self._owners, differs))
        return changed

    def _restore(self, indexes: Iterable[int]) -> int:
        distinct = set(indexes)
        for index in distinct:
            self._kind.restore(self._objects[index], self._saved[index])
        return len(distinct)


class _ByValue:
    def __init__(self, kind: _Kind, objects: Sequence[Any]) -> None:
        self._kind, self._objects = kind, objects
        self._saved = list(map(kind.save, objects))

    def roll_back(self) -> int:
        differs = map(ne, map(self._kind.save, self._objects), self._saved)
        changed = list(compress(zip(self._objects, self._saved, strict=True), differs))
        for own, saved in changed:
            self._kind.restore(own, saved)
        return len(changed)


def _refill(base: Any, add: Callable[[Any, Any], object]) -> Callable[[Any, Any], None]:
    """It calls the base type's methods, which a subclass may have given other effects."""

    def restore(own: Any, saved: Any) -> None:
        base.clear(own)
        add(own, saved)

    return restore


def _restore_attributes(attributes: dict[str, Any], saved: dict[str, Any]) -> None:
    """They are never cleared, since another thread may be reading a constant that has gained a cached property."""
    for name in attributes.keys() - saved.keys():
        attributes.pop(name, None)
    attributes.update(saved)


def _restore_ndarray(own: Any, saved: bytes) -> None:
    own[...] = np.frombuffer(saved, own.dtype).reshape(own.shape)


def _restore_array(own: Any, saved: bytes) -> None:
    own[:] = array(own.typecode, saved)


def _cell_contents(cell: CellType) -> tuple[Any]:
    return tuple(gc.get_referents(cell)) or (_UNSET,)


def _restore_cell(cell: CellType, saved: tuple[Any]) -> None:
    if saved[0] is _UNSET:
        del cell.cell_contents
    else:
        cell.cell_contents = saved[0]


_ATTRIBUTES = _Kind(dict.copy, _restore_attributes, (iter, dict.values), len)
_CELL = _Kind(_cell_contents, _restore_cell, (_cell_contents,))
# A function's cache cannot be read, and its values may change in place. So it is emptied, and saved as empty.
_CACHE = _Kind(lambda own: own.cache_info().currsize, lambda own, _: own.cache_clear())
# A subclass comes before its base.
_CONTAINERS: dict[type, _Kind] = {
    OrderedDict: _Kind(OrderedDict, _refill(OrderedDict, OrderedDict.update), (iter, OrderedDict.values), len),
    dict: _Kind(dict.copy, _refill(dict, dict.update), (iter, dict.values), len),
    list: _Kind(list.copy, _refill(list, list.extend), (iter,), len),
    deque: _Kind(list, _refill(deque, deque.extend), (iter,), len),
    set: _Kind(set.copy, _refill(set, set.update)),
    bytearray: _Kind(bytes, _refill(bytearray, bytearray.extend)),
    array: _Kind(array.tobytes, _restore_array),
    np.ndarray: _Kind(np.ndarray.tobytes, _restore_ndarray),
    Random: _Kind(Random.getstate, Random.setstate),
}


@cache
def _slots(cls: type) -> _Kind | None:
    if issubclass(cls, Struct):
        return _STRUCT
    bases = (base for base in cls.__mro__ if not base.__flags__ & _IMMUTABLE_TYPE)
    members = (own for base in bases for own in vars(base).values() if isinstance(own, MemberDescriptorType))
    names = [member.__name__ for member in members]
    if not names:
        return None
    # With one name twice, `attrgetter` returns a tuple even for a single slot.
    read = attrgetter(*names) if len(names) > 1 else attrgetter(*names, *names)

    def restore(own: object, saved: tuple[Any, ...]) -> None:
        for name, value in zip(names, saved, strict=False):
            object.__setattr__(own, name, value)

    return _Kind(read, restore, (read,))


def _restore_struct(own: Struct, saved: tuple[Any, ...]) -> None:
    for name, value in zip(own.__struct_fields__, saved, strict=True):
        structs.force_setattr(own, name, value)


# `astuple` reads what a field stores, even if a subclass has put a property in its place.
_STRUCT = _Kind(structs.astuple, _restore_struct, (structs.astuple,))


class _Count:
    """Stands in for an `itertools.count`, which cannot be set back."""

    def __init__(self, counter: Iterator[int]) -> None:
        self._next = next(counter)
        self._step = next(counter) - self._next

    def __next__(self) -> int:
        self._next += self._step
        return self._next - self._step


class _Walk:
    """Visits each object once, however many calls lead to it."""

    def __init__(self, constants: tuple[type, ...]) -> None:
        constants = (*_ATOMS, *_CODE, *constants)
        self._is_constant: Callable[[type], bool] = cache(lambda cls: issubclass(cls, constants) or cls is object)
        self._seen: dict[int, object] = {}
        self._counts: dict[Any, _Count] = {}

    def objects(self, root: object, *, strict: bool) -> list[tuple[_Kind, Any]]:
        """The mutable objects that are new to the walk. Unless `strict`, it passes over those that it does not know."""
        found: list[tuple[_Kind, Any]] = []
        stack, seen, is_constant = [root], self._seen, self._is_constant
        while stack:
            if id(own := stack.pop()) in seen or is_constant(type(own)):
                continue
            seen[id(own)] = own
            cls: type = type(own)
            if strict and (not _is_supported(cls) or (isinstance(own, np.ndarray) and own.dtype.hasobject)):
                raise UnsupportedObjectError(f"{cls.__module__}.{cls.__qualname__}")
            stack += [held for held in self._visit(own, found, strict) if not is_constant(type(held))]
        return found

    def _visit(self, own: Any, found: list[tuple[_Kind, Any]], strict: bool) -> Iterator[Any]:
        """Add the object's mutable parts to `found`, and yield what it holds."""
        cls: type = type(own)
        if cls is FunctionType:
            yield from (own.__closure__, own.__defaults__, own.__kwdefaults__)
        elif cls is CellType:
            found.append((_CELL, own))
            yield from _cell_contents(own)
        elif cls is _lru_cache_wrapper:
            if strict:
                own.cache_clear()
            found.append((_CACHE, own))
            yield own.__wrapped__
        elif cls is memoryview:
            yield own.obj
        elif issubclass(cls, _HOLDERS):
            yield from gc.get_referents(own)
        else:
            if kind := _container(own.__class__):
                found.append((kind, own))
                yield from (own.base,) if cls is np.ndarray else gc.get_referents(own)
            if slots := _slots(own.__class__):
                found.append((slots, own))
                # The garbage collector passes over a slot that is not set, but it does not know every struct.
                yield from slots.save(own) if issubclass(cls, Struct) else gc.get_referents(own)
            if hasattr(own, "__dict__"):
                attributes = vars(own)
                for name in [name for name, value in attributes.items() if strict and type(value) is count]:
                    counter = attributes[name]
                    attributes[name] = self._counts.get(counter) or self._counts.setdefault(counter, _Count(counter))
                self._seen[id(attributes)] = attributes
                found.append((_ATTRIBUTES, attributes))
                yield from attributes.values()


@cache
def _container(cls: type) -> _Kind | None:
    return next((kind for base, kind in _CONTAINERS.items() if issubclass(cls, base)), None)


@cache
def _is_supported(cls: type) -> bool:
    known = (*_CONTAINERS, *_HOLDERS, FunctionType, CellType, _lru_cache_wrapper, memoryview, Struct)
    in_c = (base for base in cls.__mro__[:-1] if base.__flags__ & _IMMUTABLE_TYPE and base.__module__ != "typing")
    return issubclass(cls, known) or not any(in_c)
