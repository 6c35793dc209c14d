"""The table's functions as Fortran has them."""

from __future__ import annotations

from dataclasses import replace

from model import ROWS, Function, Parameter
from translate import foreign_functions

SHORT_ADDRESS = "short_address"  # an MPI_Aint that is a default INTEGER in Fortran
C_ONLY = ("argc", "argv")


def fortran_form(function: Function) -> Function:
    kinds = {parameter.kind for parameter in function.parameters}
    if kinds & {"attribute", "int_attribute"}:
        integers = ROWS[f"{function.core_name}_fortran"]
        function = replace(function, entry_name=integers.name, flags=function.flags | integers.flags)
    renamed = {"attribute": "Aint", "int_attribute": SHORT_ADDRESS}
    if "removed" in function.flags:
        renamed["Aint"] = SHORT_ADDRESS
    parameters = tuple(replace(each, kind=renamed.get(each.kind, each.kind)) for each in function.parameters)
    return replace(function, parameters=parameters)


FORTRAN_FUNCTIONS = [fortran_form(function) for function in foreign_functions() if not function.is_tool]


def dummies(function: Function) -> list[Parameter]:
    """The arguments that a Fortran caller passes, but for ierror."""
    return [each for each in function.parameters if each.name not in C_ONLY or "dynamic" in function.flags]


def has_ierror(function: Function) -> bool:
    return not function.result and function.name != "Pcontrol"


def has_buffer(function: Function) -> bool:
    return any(parameter.kind == "buffer" for parameter in function.parameters)


def is_large(function: Function) -> bool:
    """Large counts exist in mpi_f08 alone."""
    return function.name.endswith("_c")


def returns_pointer(function: Function) -> bool:
    """Such a function has a second name, for a result of type C_PTR."""
    return any(parameter.name == "baseptr" for parameter in function.parameters)
