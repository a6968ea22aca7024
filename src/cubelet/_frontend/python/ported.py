"""Reports the names of other kernel languages that remain in a ported kernel.

The error gives Cubelet's equivalent. Those libraries are never imported: their objects are
recognised by the names of their modules.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FunctionType, ModuleType

from cubelet._errors import CompileError
from cubelet._frontend.building.typed_builder import TypedBuilder
from cubelet._frontend.building.values import KernelObject, Object
from cubelet._frontend.python.spellings import LIBRARIES, Library
from cubelet._records import dataclass


@dataclass(frozen=True, eq=False, slots=True)
class Group(KernelObject):
    """A name such as `cuda.threadIdx`, whose equivalent depends on the attribute that follows."""

    library: Library
    name: str

    @property
    def description(self) -> str:  # type: ignore[override]
        return f"{self.library.title}'s `{self.name}`"


def _library_of(value: Object) -> Library | None:
    if isinstance(value, ModuleType):
        module = value.__name__
    elif isinstance(value, FunctionType):  # a decorator's wrapper has the user's `__module__`
        module = value.__globals__.get("__name__", "")
    else:
        module = (value if isinstance(value, type) else type(value)).__module__
    return LIBRARIES.get(str(module).partition(".")[0])


def _exported(value: Object) -> tuple[Library, str] | None:
    """Find the name under which a loaded library exports this object, however it was imported."""
    if sys.modules.keys().isdisjoint(LIBRARIES):
        return None
    for library in LIBRARIES.values():
        for module in filter(None, map(sys.modules.get, library.modules)):
            names = vars(module)
            for name in library.roots:
                if name in names and names[name] is value:
                    return library, name
    return None


def _refusal(builder: TypedBuilder, library: Library, name: str) -> CompileError:
    known = library.spellings
    spelling = known.get(name) or known.get(name.removeprefix("fast_").removesuffix("f"))
    advice = (
        f"In Cubelet, use {spelling}." if spelling else "See docs/porting.md for Cubelet's names."
    )
    return builder.error(f"`{name}` is {library.title}'s, so a kernel cannot use it. {advice}")


def group_or_refuse(builder: TypedBuilder, owner: Object, name: str) -> Group | None:
    """Refuse `owner.name` if it is another language's, or give its `Group`. Otherwise give None."""
    if isinstance(owner, Group):
        library, name = owner.library, f"{owner.name}.{name}"
    elif isinstance(owner, ModuleType):
        if not (found := _library_of(owner)):
            return None
        library = found
        # A module such as `taichi.lang.simt.block` is a group too.
        if (qualified := f"{owner.__name__.rpartition('.')[2]}.{name}") in library.refused:
            name = qualified
    elif not isinstance(owner, KernelObject | tuple | int | float) and (known := _exported(owner)):
        library, name = known[0], f"{known[1]}.{name}"
    else:
        return None
    if name in library.groups:
        return Group(library, name)
    if name in library.refused or isinstance(owner, Group):
        raise _refusal(builder, library, name)
    return None


def refuse_call(builder: TypedBuilder, function: Object) -> None:
    if isinstance(function, Group):
        raise _refusal(builder, function.library, function.name)
    if not isinstance(function, KernelObject) and (known := _exported(function)):
        raise _refusal(builder, *known)


def _name_of(value: Object) -> str:
    names = (getattr(value, each, None) for each in ("__name__", "name", "key"))
    return next((each for each in names if isinstance(each, str)), None) or str(value)[:40]


def dtype_refusal(builder: TypedBuilder, dtype: Object) -> CompileError | None:
    """Give the error for a dtype that is another library's, and None for any other value."""
    library = _library_of(dtype)
    return _refusal(builder, library, _name_of(dtype)) if library else None


def attempt(builder: TypedBuilder, function: Object, call: Callable[[], Object]) -> Object:
    """Make a call. If it is another library's and fails, blame that, not a line of its source."""
    library, location = _library_of(function), builder.location
    if library is None:
        return call()
    helper = _decorated(function)
    try:
        result = call()
        is_stub = isinstance(function, FunctionType) and not function.__code__.co_names
        if result is not None or helper or not is_stub:
            return result
    except CompileError:
        if builder.is_past_limit:
            raise
    builder.location = location
    if helper:
        raise builder.error(
            f"`{helper.__name__}` has a decorator of {library.title}'s. Remove it: in Cubelet a "
            "helper is a plain function."
        )
    raise _refusal(builder, library, _name_of(function))


def _decorated(function: Object) -> FunctionType | None:
    """Find the user's function inside one of the libraries' wrappers."""
    inner = (getattr(function, each, None) for each in ("__wrapped__", "py_func", "fn", "func"))
    return next((f for f in inner if isinstance(f, FunctionType) and not _library_of(f)), None)
