"""Read a parameter's value from text: a number, a word, a list, or a measure such as `2 * Mixed()`.

The text goes through `ast` and a table of names. It is never evaluated.
"""

import ast
import math
import operator
import re
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

from nearkin._runtime import NearkinError, import_module, quoted, unknown
from nearkin.measures import Measure

MOST_CHARACTERS, MOST_DEPTH = 100_000, 50

_CONSTANTS = {"none": None, "true": True, "false": False, "inf": math.inf, "pi": math.pi}
_OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}
_METHODS = ("on", "normalized", "gaussian", "distance")
_PACKAGES = {"D": "distances", "K": "kernels"}
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d][\w.-]*")


def parse_setting(text: str) -> tuple[str, Any]:
    """The name and value in "n_neighbors=3"."""
    name, equals, value = text.partition("=")
    if not equals or not name.strip() or not value.strip():
        raise NearkinError(f"a setting is NAME=VALUE, as in n_neighbors=3, not {quoted(text)}")
    return name.strip(), parse_value(value, "kernel" in name)


def parse_value(text: str, wants_kernel: bool = False) -> object:
    """Read a number, a word, a list or a measure. `wants_kernel` settles a name that a distance has too.

    >>> parse_value("Euclidean().on('age', 'height') + 0.5 * Hamming().on(2)")
    Euclidean().on('age', 'height') + 0.5 * Hamming().on(2)
    >>> parse_value("distance"), parse_value("none"), parse_value("[1, 2e3]")
    ('distance', None, [1, 2000.0])
    """
    text = text.strip()
    if len(text) > MOST_CHARACTERS:
        raise NearkinError(f"a value may have {MOST_CHARACTERS:,} characters, and this has {len(text):,}")
    if _WORD.fullmatch(text):
        return _CONSTANTS.get(text.lower(), text)
    try:
        if _NUMBER.fullmatch(text):
            return int(text) if text.lstrip("+-").isdigit() else float(text)
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, mode="eval")
        return _value(tree.body, 0, wants_kernel)
    except NearkinError:
        raise
    except (SyntaxError, TypeError, ValueError, ArithmeticError, RecursionError, MemoryError) as error:
        reason = error.msg if isinstance(error, SyntaxError) else str(error) or "it is nested too deeply"
        raise NearkinError(f"cannot read {quoted(text, 80)}: {reason}") from None


def _value(node: ast.expr | None, depth: int, wants_kernel: bool) -> Any:
    if depth > MOST_DEPTH:
        raise ValueError(f"it is nested more than {MOST_DEPTH} levels deep")

    inner = partial(_value, depth=depth + 1, wants_kernel=wants_kernel)
    match node:
        case ast.Constant(value=str() | int() | float() | None as constant):
            return constant
        case ast.Name(id=word):
            return _CONSTANTS.get(word.lower(), word)
        case ast.List(elts=items):
            return [*map(inner, items)]
        case ast.Tuple(elts=items):
            return tuple(map(inner, items))
        case ast.Dict(keys=keys, values=values):
            return dict(zip(map(inner, keys), map(inner, values)))
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -inner(operand)
        case ast.BinOp(left=left, op=op, right=right) if isinstance(op, (*_OPERATORS, ast.Pow)):
            return _combined(inner(left), op, inner(right))
        case ast.Call(func=function, args=args, keywords=keywords) if all(key.arg for key in keywords):
            return _callee(function, depth, wants_kernel)(
                *map(inner, args), **{str(key.arg): inner(key.value) for key in keywords}
            )
    raise ValueError("use only numbers, words, lists, measures and their algebra")


def _combined(left: Any, op: ast.operator, right: Any) -> Any:
    for operand in (left, right):
        if not isinstance(operand, Measure | int | float):
            raise ValueError(
                f"{quoted(operand)} is neither a number nor a measure, which has brackets: RBF()"
            )
    if not isinstance(op, ast.Pow):
        return _OPERATORS[type(op)](left, right)
    # Whole numbers would grow without bound.
    return left**right if isinstance(left, Measure) else math.pow(left, right)


def _callee(node: ast.expr, depth: int, wants_kernel: bool) -> Callable[..., object]:
    match node:
        case ast.Name(id=name):
            return _measure_class(name, sorted(_PACKAGES.values(), reverse=wants_kernel))
        case ast.Attribute(value=ast.Name(id=package), attr=name) if package in _PACKAGES:
            return _measure_class(name, [_PACKAGES[package]])
        case ast.Attribute(value=owner, attr=method):
            measure = _value(owner, depth + 1, wants_kernel or method != "on")
            if not isinstance(measure, Measure):
                raise ValueError(f"{quoted(measure)} is not a measure, which has brackets: RBF()")
            if method not in _METHODS or not hasattr(measure, method):
                raise unknown(f"method of {measure!r}:", method, [m for m in _METHODS if hasattr(measure, m)])
            return getattr(measure, method)
    raise ValueError("only measures can be called")


def _measure_class(name: str, packages: list[str]) -> type[Measure]:
    known: dict[str, type[Measure]] = {}
    for package in reversed(packages):
        module = import_module(f"nearkin.{package}")
        known |= {each: getattr(module, each) for each in module.__all__ if each[0].isupper()}
    for abstract in ("Distance", "Kernel", "Function"):
        known.pop(abstract, None)
    found = [each for each in known if each.lower() == name.lower()]
    if not found:
        raise unknown("measure", name, known)
    return known[found[0]]
