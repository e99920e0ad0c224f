"""What a function's code reads and writes outside itself, found by disassembling it."""

import dis
import hashlib
from collections.abc import Iterator
from functools import cache
from types import CellType, CodeType, FunctionType
from typing import Any, NamedTuple, TypeAlias

Uses: TypeAlias = dict[str, "Uses"]
"""The attributes that code reads of a value, and those that it reads of them in turn."""

WHOLE = ""
"""In place of an attribute: the value itself is used, as when it is called or passed on."""


class Summary(NamedTuple):
    digest: str
    """Of the code alone. It is the same in every process, and at any place in a file."""
    variables: Uses
    """The globals and closure variables that it reads."""
    effects: list[str]
    """Each assignment to such a variable and each import, in words."""


@cache  # disassembling is slow
def summary_of(code: CodeType) -> Summary:
    summary = Summary(hashlib.sha256(repr(_content(code)).encode()).hexdigest(), {}, [])
    _scan(code, set(code.co_freevars), summary)
    return summary


def variables_of(function: FunctionType) -> Iterator[tuple[str, Any, Uses]]:
    """The name, present value and uses of each global and closure variable that it reads."""
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    for name, uses in summary_of(function.__code__).variables.items():
        if name in cells:
            if cells[name] != CellType():  # which is empty
                yield name, cells[name].cell_contents, uses
        elif name in function.__globals__:
            yield name, function.__globals__[name], uses


def _scan(code: CodeType, closure: set[str], summary: Summary) -> None:
    uses: Uses | None = None  # of the variable or attribute that was loaded last
    for step in dis.get_instructions(code):
        operation, name = step.opname, step.argval
        if operation == "EXTENDED_ARG":
            continue
        if uses is not None and operation in ("LOAD_ATTR", "LOAD_METHOD"):
            uses = uses.setdefault(name, {})
            continue
        if uses is not None:
            uses[WHOLE] = {}
            uses = None
        if operation.endswith("_GLOBAL") or (operation.endswith("_DEREF") and name in closure):
            if operation.startswith("LOAD"):
                uses = summary.variables.setdefault(name, {})
            else:
                summary.effects.append(f"assigns to {name}")
        elif operation == "IMPORT_NAME":
            summary.effects.append(f"imports {name}")
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            _scan(inner, closure & set(inner.co_freevars), summary)


def _content(constant: Any) -> object:
    if isinstance(constant, CodeType):
        names = constant.co_names, constant.co_varnames, constant.co_freevars
        return constant.co_code, names, [_content(each) for each in constant.co_consts]
    return sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant
