"""Python to IR: an interpreter of the AST whose compile-time values are plain Python objects."""

from cubelet._frontend.captures import ABSENT, Captures
from cubelet._frontend.definition import Definition
from cubelet._frontend.source import load_source
from cubelet._frontend.translation import translate, translate_function

__all__ = ["ABSENT", "Captures", "Definition", "load_source", "translate", "translate_function"]
