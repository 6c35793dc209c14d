"""Reads the tables in ../table into the values that the other modules turn into code."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Iterator

TABLES = Path(__file__).resolve().parent.parent / "table"

HANDLES = ("Comm", "Datatype", "Errhandler", "File", "Group", "Info", "Message", "Op", "Request", "Session", "Win")
TOOL_HANDLES = (
    "T_enum",
    "T_cvar_handle",
    "T_pvar_handle",
    "T_pvar_session",
    "T_event_registration",
    "T_event_instance",
)

# Kinds that are pointers in C whichever way the data goes.
POINTER_KINDS = {
    "buffer": "void*",  # the user's data; may be MPI_BOTTOM, MPI_IN_PLACE or MPI_BUFFER_AUTOMATIC
    "data": "void*",  # the value of a tool variable
    "pointer": "void*",  # handed on as it is
    "address": "void*",  # where the call stores a pointer
    "object": "void*",  # the address of a handle of any type
    "attribute": "void*",  # address-sized in Fortran
    "int_attribute": "void*",  # a default integer in Fortran
    "state": "void*",  # a callback's extra state; address-sized in Fortran
    "int_state": "void*",  # likewise, a default integer
    "string": "char*",
    "strings": "char**",
    "string_lists": "char***",
    "argv": "char***",
}
# Kinds that are an int in C, like the families of constants.
INT_KINDS = (
    "int",
    "logical",
    "index",  # counts from 1 in Fortran
    "weight",  # an array that may be MPI_UNWEIGHTED or MPI_WEIGHTS_EMPTY
    "range",  # three ints
)
FAMILY_TYPES = {"safety": "MPI_T_cb_safety", "ordering": "MPI_T_source_order", "displacement": "MPI_Offset"}


def rows(table: str) -> Iterator[str]:
    for line in (TABLES / table).read_text().splitlines():
        if line.strip() and not line.startswith("#"):
            yield line.strip()


def sections(table: str) -> dict[str, list[str]]:
    """The rows under each [heading]."""
    found: dict[str, list[str]] = {}
    current: list[str] = []
    for row in rows(table):
        if row.startswith("["):
            current = found.setdefault(row.strip("[]"), [])
        else:
            current.append(row)
    return found


@dataclass(frozen=True)
class Constant:
    name: str
    standard: str
    mpich: str
    openmpi: str

    @property
    def is_standard(self) -> bool:
        return not self.standard.endswith("*")

    def values(self, abi: str) -> list[str]:
        """Its values in an ABI: none, one, or C's and then Fortran's."""
        column = {"standard": self.standard.rstrip("*"), "mpich": self.mpich, "openmpi": self.openmpi}[abi]
        return [] if column == "-" else column.split(":")


FAMILIES = {family: [Constant(*row.split()) for row in found] for family, found in sections("constants.txt").items()}
INT_FAMILIES = [family for family in FAMILIES if family not in (*HANDLES, *TOOL_HANDLES, "int", "displacement")]


@dataclass(frozen=True)
class CallbackType:
    result: str
    name: str
    parameters: str
    predefined: tuple[str, ...]


def read_callbacks() -> dict[str, CallbackType]:
    types = {}
    for row in rows("callbacks.txt"):
        head, parameters, predefined = re.split(r"[()]", row)
        result, name = head.split()
        types[name] = CallbackType(result, name, parameters, tuple(predefined.split()))
    return types


CALLBACKS = read_callbacks()


def c_type(kind: str) -> str:
    if kind in POINTER_KINDS:
        return POINTER_KINDS[kind]
    if kind in FAMILY_TYPES:
        return FAMILY_TYPES[kind]
    if kind in INT_KINDS or kind in INT_FAMILIES:
        return "int"
    if kind in CALLBACKS:
        return f"MPI_{kind}*"
    if kind in (*HANDLES, *TOOL_HANDLES, "Aint", "Count", "Offset", "Status"):
        return f"MPI_{kind}"
    if kind in ("double", "void"):
        return kind
    raise ValueError(f"functions.txt has the unknown kind {kind}")


@dataclass(frozen=True)
class Parameter:
    name: str
    direction: str  # in, out or inout
    kind: str
    large_kind: str  # its kind in the function's large-count form
    length: str | None  # None unless it is an array

    @property
    def is_input(self) -> bool:
        return self.direction == "in"

    @property
    def is_array(self) -> bool:
        return self.length is not None

    @property
    def is_callback(self) -> bool:
        return self.kind in CALLBACKS

    def c_declaration(self, constant: bool = True) -> str:
        base = c_type(self.kind)
        const = "const " if constant and self.is_input else ""
        if self.kind in POINTER_KINDS:
            return f"{const if self.kind in ('buffer', 'data', 'string') else ''}{base} {self.name}"
        if self.kind == "range":
            return f"int {self.name}[][3]"
        # GCC would warn that MPI_UNWEIGHTED is too small for an array.
        if self.is_array and self.kind != "weight":
            return f"{const}{base} {self.name}[]"
        if self.kind in ("Status", "weight") or not self.is_input:
            return f"{const}{base}* {self.name}"
        return f"{base} {self.name}"


@dataclass(frozen=True)
class Function:
    name: str  # without MPI_
    parameters: tuple[Parameter, ...]
    result: str | None  # None: an error code
    entry_name: str  # belay_MPI_NAME, which a binding calls
    core_name: str  # the api:: function that does the work
    flags: frozenset[str]

    @property
    def is_tool(self) -> bool:
        return self.name.startswith("T_")

    @property
    def c_name(self) -> str:
        return f"MPIX_{self.name}" if "extension" in self.flags else f"MPI_{self.name}"

    @property
    def c_result(self) -> str:
        return c_type(self.result or "int")

    def c_parameters(self) -> str:
        declared = [parameter.c_declaration("removed" not in self.flags) for parameter in self.parameters]
        return ", ".join(declared + ["..."] * ("variadic" in self.flags)) or "void"

    def large(self) -> Function:
        """The large-count form, which is the function itself if it has none."""
        if all(parameter.kind == parameter.large_kind for parameter in self.parameters):
            return self
        parameters = tuple(replace(parameter, kind=parameter.large_kind) for parameter in self.parameters)
        return replace(self, name=f"{self.name}_c", entry_name=f"{self.name}_c", parameters=parameters)

    def forms(self) -> list[Function]:
        return [self] if self.large() is self else [self, self.large()]


def parse_parameter(text: str) -> Parameter:
    match = re.fullmatch(r"(?:(out|inout) )?(\w+)(?:/(\w+))? (\w+)(?:\[(\w*)\])?", text)
    if not match:
        raise ValueError(f"functions.txt has the malformed parameter '{text}'")
    direction, kind, large_kind, name, length = match.groups()
    if f"{kind}_c" in CALLBACKS:
        large_kind = f"{kind}_c"
    return Parameter(name, direction or "in", kind, large_kind or kind, length)


def parse_function(row: str) -> Function:
    match = re.fullmatch(r"(\w+)\((.*?)(, \.\.\.)?\)(?: -> (\w+))?(?: = (\w+))?((?: \w+)*)", row)
    if not match:
        raise ValueError(f"functions.txt has the malformed row '{row}'")
    name, listed, variadic, result, other, flags = match.groups()
    parameters = tuple(parse_parameter(text) for text in listed.split(", ") if text)
    return Function(
        name, parameters, result, name, other or name, frozenset(flags.split() + ["variadic"] * bool(variadic))
    )


ROWS = {function.name: function for function in map(parse_function, rows("functions.txt"))}
FUNCTIONS = [form for function in ROWS.values() for form in function.forms()]
PUBLIC_FUNCTIONS = [function for function in FUNCTIONS if not function.flags & {"internal", "extension"}]


def handle_prefix(handle: str) -> str:
    """How the names of a handle type's functions begin."""
    return "Type" if handle == "Datatype" else handle


def signed(value: str) -> int:
    """A table's number as a 32-bit int holds it."""
    return (int(value, 0) + 2**31) % 2**32 - 2**31
