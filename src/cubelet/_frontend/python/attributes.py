"""Evaluates `a.name` on arrays, numbers, structs and captured Python objects."""

from __future__ import annotations

import functools
import inspect
from dataclasses import replace
from itertools import pairwise
from types import FunctionType, MappingProxyType, ModuleType

from cubelet._frontend.building import views
from cubelet._frontend.building.promotion import from_size
from cubelet._frontend.building.values import (
    ArrayValue,
    KernelObject,
    Method,
    Number,
    Object,
    Unusable,
    describe,
    is_constant,
)
from cubelet._frontend.captures import ABSENT
from cubelet._frontend.intrinsics.registry import (
    INTEGER_MEMBERS,
    NUMBER_MEMBERS,
    VECTOR_METHODS,
    Intrinsic,
)
from cubelet._frontend.python import calls, foreign, overloads, ported, structs
from cubelet._frontend.python.context import Context
from cubelet._frontend.python.global_values import from_python, look_up, suggestion
from cubelet._frontend.python.ranges import Range
from cubelet._frontend.python.spellings import POSITIONS
from cubelet._lang.dtypes import dtype_class, scalar_type
from cubelet._lang.structs import field_names, fields_of, is_struct
from cubelet._records import dataclass

_FROM_CUDA = {
    "syncthreads": "sync_cube",
    "syncwarp": "sync_plane",
    "threadfence": "fence",
    **POSITIONS,
}
_FOR_NUMBERS = {
    "astype": " To convert a number, call the type, as in cb.f32(x).",
    "to": " To convert a number, call the type, as in cb.f32(x).",
    "view": " For its bits as another type, use cb.reinterpret(x, dtype).",
    "item": " It is a number already. For Python's type, call int(x) or float(x).",
}


@dataclass(frozen=True, eq=False, slots=True)
class Super(KernelObject):
    after: type
    receiver: Object
    description = "`super()`"


def make_super(context: Context) -> Super:
    frame = context.frame
    code = frame.function.__code__
    if frame.parent or not code.co_argcount or "__class__" not in code.co_freevars:
        raise context.error("`super()` can be called only directly in a method.")
    return Super(look_up(context, "__class__"), look_up(context, code.co_varnames[0]))


def mangled(context: Context, name: str) -> str:
    """Inside `class A`, Python reads `x.__b` as `x._A__b`."""
    if not name.startswith("__") or name.endswith("__"):
        return name
    scopes = context.frame.function.__code__.co_qualname.split(".")
    classes = [outer for outer, inner in pairwise(scopes) if "<locals>" not in (outer, inner)]
    return f"_{classes[-1].lstrip('_')}{name}" if classes else name


def get_attribute(context: Context, owner: Object, name: str) -> Object:
    value = ported.group_or_refuse(context, owner, name) or find_attribute(context, owner, name)
    if value is not ABSENT:
        return value
    remedy = suggestion(name, dir(owner))
    if isinstance(owner, ModuleType) and owner.__name__ == "cubelet" and name in _FROM_CUDA:
        remedy = f" Did you mean `{_FROM_CUDA[name]}`?"
    elif isinstance(owner, ArrayValue):
        remedy = " It has shape, size, strides, ndim, dtype and T."
        if name in foreign.BUILTIN_FOLDS:
            remedy = f" Use Python's own {name}(...), which takes a row or a generator."
    elif isinstance(owner, Number):
        remedy = _FOR_NUMBERS.get(name, "")
    elif type(owner) is tuple and hasattr(list, name):
        remedy = " Lists cannot change here: use a comprehension, or cb.local(shape, dtype)."
    is_module = isinstance(owner, ModuleType)
    subject = f"The module `{owner.__name__}`" if is_module else f"In a kernel, {describe(owner)}"
    raise context.error(f"{subject} has no attribute `{name}`.{remedy}")


def find_attribute(context: Context, owner: Object, name: str) -> Object:
    """Give an attribute's value, or ABSENT if there is none."""
    match owner:
        case ArrayValue():
            return _of_view(context, owner, name)
        case Number() if name == "dtype":
            return dtype_class(owner.type)
        case Number() if owner.type.is_vector and name in VECTOR_METHODS:
            return Method(VECTOR_METHODS[name], owner)
        case Number() if name in NUMBER_MEMBERS:
            return NUMBER_MEMBERS[name](context, owner)
        case Number() if name in INTEGER_MEMBERS and not owner.type.is_float:
            return INTEGER_MEMBERS[name](context, owner)
        case Range() if name in ("start", "stop", "step"):
            return getattr(owner, name)
        case Super():
            return _of_super(context, owner, name)
        case KernelObject():
            return ABSENT
    return _of_object(context, owner, name)


def _of_super(context: Context, owner: Super, name: str) -> Object:
    receiver = owner.receiver
    kind = receiver if isinstance(receiver, type) else overloads.class_of(receiver)
    later = kind.__mro__[kind.__mro__.index(owner.after) + 1 :]
    base = next((each for each in later if name in vars(each)), None)
    if base is None:
        return ABSENT
    value = context.captures.attribute(base, name)
    match vars(base)[name]:
        case property(fget=getter):
            return calls.call(context, getter, [receiver])
        case classmethod(__func__=function):
            return Method(function, kind)
        case staticmethod():
            return value
    if name == "__new__":  # it is static in a built-in class too
        return value
    return Method(value, receiver) if callable(value) else from_python(context, value, name)


def _of_view(context: Context, view: ArrayValue, name: str) -> Object:
    match name:
        case "shape":
            return tuple(map(from_size, view.shape))
        case "size":
            return views.size(context, view)
        case "strides":
            return views.strides_in_elements(context, view)
        case "ndim":
            return len(view.shape)
        case "dtype":
            return dtype_class(view.element)
        case "T":
            return replace(view, shape=view.shape[::-1], strides=view.strides[::-1], table=None)
    return ABSENT


def _field_names(context: Context, kind: type) -> tuple[str, ...]:
    if kind not in context.field_names:
        context.field_names[kind] = (is_struct(kind) and field_names(kind)) or ()
    return context.field_names[kind]


def _of_object(context: Context, owner: Object, name: str) -> Object:
    captures = context.captures
    if isinstance(owner, ModuleType) and name in vars(owner):
        is_ours = owner.__name__.partition(".")[0] == "cubelet"
        return from_python(
            context, vars(owner)[name] if is_ours else captures.key(vars(owner), name), name
        )
    if name in _field_names(context, type(owner)):
        return getattr(owner, name, ABSENT)
    if name == "__class__":
        return type(owner)
    if name in ("itemsize", "type") and isinstance(owner, type) and (sized := scalar_type(owner)):
        return sized.size if name == "itemsize" else owner
    if name == "_replace" and isinstance(owner, tuple):
        return Method(Intrinsic("_replace", structs.replace_fields), owner)
    if type(owner) in (bool, int, float):  # a literal may stand for any number
        if name == "dtype":
            return type(owner)
        if name in NUMBER_MEMBERS:
            return NUMBER_MEMBERS[name](context, owner)
    member = inspect.getattr_static(owner, name, ABSENT)
    if isinstance(member, Unusable):
        raise context.error(f"`{name}` {member.problem}")
    is_inherited = not isinstance(owner, type) and name not in getattr(owner, "__dict__", ())
    if is_inherited and fields_of(owner) is None and type(getattr(owner, "__dict__", 0)) is dict:
        captures.key(vars(owner), name)  # the instance may later shadow the class's attribute
    if is_inherited and isinstance(member, FunctionType):
        return Method(captures.attribute(type(owner), name), owner)
    if is_inherited and isinstance(member, property | functools.cached_property):  # noqa: TID251
        getter = member.fget if isinstance(member, property) else member.func
        if calls.is_users(getter):
            captures.attribute(type(owner), name)
            return calls.call(context, getter, [owner])
    if fields_of(owner) is not None and not is_constant(owner) and is_inherited:
        owner = type(owner) if not callable(member) else owner  # a class variable
    if isinstance(owner, int | float | str | tuple | range | MappingProxyType):
        if type(owner).__module__ == "builtins":
            return calls.run_python(context, lambda: getattr(owner, name, ABSENT))
        return calls.run_python(context, lambda: captures.attribute(owner, name))
    value = calls.run_python(context, lambda: captures.attribute(owner, name), convert=False)
    return from_python(context, value, name)
