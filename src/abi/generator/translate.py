"""C++ expressions that turn a foreign call's arguments into the standard ABI's. What C and Fortran share is here."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import replace

from model import FUNCTIONS, HANDLES, INT_FAMILIES, Function, Parameter, c_type

COMM_LENGTHS = ("peers", "in_neighbors", "out_neighbors")


def foreign_functions() -> list[Function]:
    functions = {function.name: function for function in FUNCTIONS if "internal" not in function.flags}
    for name in ("Psend_init", "Precv_init"):  # only the standard ABI's C gives these an int count
        functions[name] = replace(functions[f"{name}_c"], name=name)
    return list(functions.values())


class Translator(ABC):
    def __init__(self, function: Function) -> None:
        self.function = function
        self.by_name = {parameter.name: parameter for parameter in function.parameters}

    @abstractmethod
    def value(self, parameter: Parameter) -> str:
        """The value of a scalar input."""

    @abstractmethod
    def handle_type(self, kind: str) -> str:
        """The C++ type of the caller's handles."""

    @abstractmethod
    def special(self, parameter: Parameter) -> str | None:
        """The argument, for a kind that each language treats in its own way."""

    def length(self, parameter: Parameter) -> str:
        assert parameter.length, f"MPI_{self.function.name} must give the length of {parameter.name}"
        if parameter.length in COMM_LENGTHS:
            length = f"{parameter.length}({self.argument(self.by_name['comm'])})"
            if parameter.name == "sendtypes":  # ignored, and perhaps too short, when the data is in place
                return f"{self.is_in_place(self.by_name['sendbuf'])} ? 0 : {length}"
            return length
        other = self.by_name[parameter.length]
        return self.value(other) if other.is_input else f"{other.name} ? *{other.name} : 0"

    def result_length(self) -> str:
        """Where the call stores the length of the string that it returns."""
        return "resultlen" if "resultlen" in self.by_name else "nullptr"

    def is_in_place(self, buffer: Parameter) -> str:
        return f"{self.argument(buffer)} == MPI_IN_PLACE"

    def cell(self, codec: str, parameter: Parameter, pointer: str = "") -> str:
        arguments = f"{codec}, {pointer or parameter.name}, "
        arguments += f"{self.length(parameter)}, " if parameter.is_array else ""
        holder = f"Cell{'s' * parameter.is_array}<{codec.split('{')[0]}>"
        return f"{holder}({arguments}Flow::{parameter.direction}).get()"

    def status_cell(self, parameter: Parameter, pointer: str) -> str:
        codec = "StatusWithErrorCodec{}" if self.function.name == "Status_get_error" else "StatusCodec{}"
        return self.cell(codec, parameter, pointer)

    def argument(self, parameter: Parameter) -> str:
        kind = parameter.kind
        by_value = parameter.is_input and not parameter.is_array
        if "dynamic" in self.function.flags and not (kind == "Comm" and by_value):
            return "{}"
        special = self.special(parameter)
        if special:
            return special
        if kind in HANDLES and by_value:
            return f"({c_type(kind)})load_handle(HandleKind::{kind}, {self.value(parameter)})"
        if kind in HANDLES:
            codec = f"HandleCodec<{self.handle_type(kind)}>{{HandleKind::{kind}}}"
            if kind == "Request" and parameter.direction == "inout":
                codec = f"PendingCodec<{self.handle_type(kind)}>{{{{HandleKind::Request}}}}"
            return f"({c_type(kind)}*){self.cell(codec, parameter)}"
        if kind in INT_FAMILIES and by_value:
            return f"({c_type(kind)})standard_value(Family::{kind}, {self.value(parameter)})"
        if kind in INT_FAMILIES:
            return f"({c_type(kind)}*){self.cell(f'ValueCodec{{Family::{kind}}}', parameter)}"
        if kind == "displacement":
            return f"standard_displacement({self.value(parameter)})"
        return self.value(parameter) if by_value else parameter.name

    def call(self) -> str:
        """The call of the core's entry point. Its result is still the standard ABI's."""
        name = self.function.entry_name
        target = f"adapted::{name}" if "adapted" in self.function.flags else f"belay_MPI_{name}"
        return f"{target}({', '.join(map(self.argument, self.function.parameters))})"
