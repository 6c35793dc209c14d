"""The C bindings that stand in for MPICH's and Open MPI's."""

from __future__ import annotations

import re

import tables
from entries import by_heat, export, export_c
from model import HANDLES, INT_FAMILIES, Function, Parameter, handle_prefix, sections
from translate import Translator, foreign_functions


def handle_type(kind: str) -> str:
    return "FileHandle" if kind == "File" else "Handle"


class CTranslator(Translator):
    def value(self, parameter: Parameter) -> str:
        return parameter.name

    def handle_type(self, kind: str) -> str:
        return handle_type(kind)

    def special(self, parameter: Parameter) -> str | None:
        kind, name = parameter.kind, parameter.name
        if parameter.is_callback:
            return f"skin_callback<{'MPI_Count' if kind.endswith('_c') else 'int'}>({name})"
        if kind == "Status":
            return self.status_cell(parameter, f"status_or_null({name})")
        if kind == "string" and parameter.length and parameter.length.startswith("MAX_"):
            sizes = f"kDialect.limits.{parameter.length.lower()}, MPI_{parameter.length}"
            return f"CText({name}, {sizes}, {self.result_length()}).get()"
        if name == "location":  # an address to compute with, whatever it is
            return name
        if kind == "address":
            return self.cell("AddressCodec<foreign_address>{}", parameter, f"(void**){name}")
        if kind == "T_pvar_handle" and parameter.is_input:
            return f"standard_pvar({name})"
        return {"buffer": f"standard_buffer({name})", "weight": f"standard_weights({name})"}.get(kind)


def declaration(parameter: Parameter) -> str:
    star = "*" * (parameter.is_array or not parameter.is_input)
    if parameter.kind in HANDLES:
        return f"{handle_type(parameter.kind)}{star} {parameter.name}"
    if parameter.kind in INT_FAMILIES:
        return f"int{star} {parameter.name}"
    return f"int* {parameter.name}" if parameter.kind == "Status" else parameter.c_declaration()


def read_extensions(abi: str) -> dict[str, str]:
    """Each name with the standard function that it is, or with ''."""
    extensions = {}
    for row in sections("extensions.txt")[abi]:
        match = re.fullmatch(r"(\S+)(?: = (\S+))? \{(.*)\}", row)
        assert match, f"extensions.txt has the malformed row '{row}'"
        for word in match[3].split():
            extensions[match[1].replace("*", word)] = (match[2] or "").replace("*", word)
    return extensions


def functions_of(abi: str) -> list[Function]:
    """Without what the vendor lacks, since a program that finds a weak symbol takes it for the vendor's."""
    lacking = {"mpich": "Comm_iagree", "openmpi": "_c"}[abi]
    return [function for function in foreign_functions() if not function.name.endswith(lacking)]


def binding(function: Function, extensions: dict[str, str]) -> str:
    call = CTranslator(function).call()
    names = [function.c_name, *(name for name, target in extensions.items() if target == function.name)]
    return export(
        [prefix + name for name in names for prefix in ("P", "")],
        function.c_result,
        ", ".join(map(declaration, function.parameters)),
        f"return {call};" if function.result else f"return foreign_error({call});",
    )


def conversions() -> str:
    """Between C and Fortran, which share the layout of a status."""
    text = ""
    for kind in HANDLES:
        name, handle = f"MPI_{handle_prefix(kind)}", handle_type(kind)
        for to_int, from_int in (("c2f", "f2c"), ("toint", "fromint")):
            text += export_c(
                f"{name}_{to_int}",
                "int",
                f"{handle} handle",
                f"return foreign_number(load_handle(HandleKind::{kind}, handle));",
            )
            text += export_c(
                f"{name}_{from_int}",
                handle,
                "int number",
                f"{handle} handle; store_handle(load_handle(HandleKind::{kind}, number), handle); return handle;",
            )
    for way in ("c2f", "f2c", "c2f08", "f082c", "f082f", "f2f08"):
        text += export_c(
            f"MPI_Status_{way}",
            "int",
            "int* from, int* to",
            "return copy_status(status_or_null(from), status_or_null(to));",
        )
    return text


def skin(abi: str) -> dict[str, str]:
    extensions = read_extensions(abi)
    extra = conversions() + (tables.openmpi_objects() if abi == "openmpi" else "")
    for name in (name for name, target in extensions.items() if not target):
        extra += export_c(name, "int", "", f'return refuse_extension("{name}");')
    return by_heat(
        abi,
        f'#include "abi/{abi}/c_abi.h"',
        "belay::abi",
        functions_of(abi),
        lambda function: binding(function, extensions),
        extra,
    )


def files() -> dict[str, str]:
    return {**skin("mpich"), **skin("openmpi")}
