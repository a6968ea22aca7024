"""Binds a launch's arguments to a kernel's parameters, as Python would."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from cubelet._errors import LaunchError
from cubelet._runtime import rules
from cubelet._runtime.call import Call, Form


class Parameters:
    def __init__(self, function: Callable[..., Any], annotations: Mapping[str, Any]) -> None:
        self._kernel = function.__name__
        self._signature = inspect.signature(function, follow_wrapped=False)
        self._rules: list[tuple[rules.Rule, str]] = []
        self._binders: list[tuple[int, TypeVar]] = []
        """The arrays that give a type to scalars annotated with a type variable."""
        self._positional: int | None = len(self._signature.parameters)
        """The number of arguments that needs no binding."""
        for position, (name, parameter) in enumerate(self._signature.parameters.items()):
            annotation = annotations.get(name, Any)
            if parameter.kind is parameter.VAR_POSITIONAL:
                annotation = tuple[annotation, ...]  # type: ignore[valid-type]
            if parameter.kind > parameter.POSITIONAL_OR_KEYWORD:
                self._positional = None
            self._rules.append((rules.rule_for(annotation), f"{self._kernel}'s argument {name}"))
            element = rules.element_of(annotation) if rules.is_array(annotation) else None
            if isinstance(element, TypeVar) and element in annotations.values():
                self._binders.append((position, element))

    def add_to(
        self, call: Call, arguments: Sequence[Any], keywords: Mapping[str, Any]
    ) -> tuple[Form, ...]:
        if keywords or len(arguments) != self._positional:
            arguments = self._bind(arguments, keywords)
        for position, variable in self._binders:
            name = self._rules[position][1]
            element = rules.view_of(arguments[position], name).layout.element
            call.variables.setdefault(variable, (element, name))
        pairs = zip(self._rules, arguments, strict=True)
        return tuple([rule(call, value, name) for (rule, name), value in pairs])

    def _bind(self, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Sequence[Any]:
        try:
            bound = self._signature.bind(*arguments, **keywords)
        except TypeError as error:
            names = ", ".join(self._signature.parameters)
            raise LaunchError(
                f"{self._kernel}({names}) was given {len(arguments) + len(keywords)} "
                f"argument(s): {error}."
            ) from None
        bound.apply_defaults()
        return tuple(bound.arguments.values())
