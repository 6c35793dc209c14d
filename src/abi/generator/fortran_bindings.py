"""The procedures that Fortran programs call, under every name that a compiler or a vendor's module gives them."""

from __future__ import annotations

import re

import tables
from entries import by_heat, export
from fortran_model import (
    C_ONLY,
    FORTRAN_FUNCTIONS,
    SHORT_ADDRESS,
    dummies,
    has_buffer,
    has_ierror,
    is_large,
    returns_pointer,
)
from model import HANDLES, POINTER_KINDS, Function, Parameter, c_type, sections, signed
from skins import read_extensions
from translate import Translator

KEEP_LEADING_BLANKS = ("comm_name", "type_name", "win_name", "string")
STRING_KINDS = ("string", "strings", "string_lists")
EARLY_NAMES = {target: name for name, target in read_extensions("openmpi").items()}


class FortranTranslator(Translator):
    def __init__(self, function: Function, f08: bool) -> None:
        super().__init__(function)
        self.f08 = f08

    def value(self, parameter: Parameter) -> str:
        return f"*{parameter.name}"

    def handle_type(self, kind: str) -> str:
        return "int"

    def special(self, parameter: Parameter) -> str | None:
        kind, name = parameter.kind, parameter.name
        if name in C_ONLY:
            return "{}"
        if parameter.is_callback:
            value = "int" if kind in ("Copy_function", "Delete_function") else "MPI_Aint"
            return f"fortran_callback<{'MPI_Count' if kind.endswith('_c') else 'int'}, {value}>({name})"
        if kind == "buffer":
            return f"fortran_{'attached_' * ('attach' in self.function.name and name == 'buffer')}buffer({name})"
        if kind == "string":
            return self.string(parameter)
        if kind in ("state", "int_state") and "keyval" in self.function.name.lower():
            return f"(void*)(MPI_Aint)*({'int' if kind == 'int_state' else 'MPI_Aint'}*){name}"
        if name == "buffer_addr" and not self.f08:  # has no use there, and may be too small for an address
            return "Scratch<void*, 1>(1).data()"
        if kind in POINTER_KINDS:
            return name
        if kind == "Status":
            return self.status_cell(parameter, f"fortran_status({name})")
        if kind == SHORT_ADDRESS and (parameter.is_array or not parameter.is_input):
            return self.cell("ShortAddressCodec{}", parameter)
        if name in ("buflen", "pset_len"):
            return self.cell("TextSizeCodec{}", parameter)
        if kind == "index":
            return self.cell("IndexCodec{}", parameter)
        return {"weight": f"fortran_weights({name})", "range": f"(int (*)[3]){name}"}.get(kind)

    def string(self, parameter: Parameter) -> str:
        name = parameter.name
        if parameter.is_input:
            trim = "trailing" if name in KEEP_LEADING_BLANKS else "both"
            return f"FortranInput({name}, {name}_length, Trim::{trim}).get()"
        longest = f"*{parameter.length}" if parameter.length in self.by_name else f"MPI_{parameter.length}"
        return f"FortranOutput({name}, {name}_length, {longest}, {self.result_length()}).get()"


def dummy_type(parameter: Parameter) -> str:
    if parameter.is_callback:
        return "mpi::UserFunction"
    if parameter.kind in POINTER_KINDS:
        return "char*" if parameter.kind in STRING_KINDS else "void*"
    if parameter.kind in (*HANDLES, "Status", SHORT_ADDRESS):
        return "int*"
    return f"{c_type(parameter.kind)}*"


def signature(function: Function) -> dict[str, str]:
    """The C++ type of each argument."""
    types = {parameter.name: dummy_type(parameter) for parameter in dummies(function)}
    if has_ierror(function):
        types["ierror"] = "int*"
    return types | {f"{each.name}_length": "std::size_t" for each in dummies(function) if each.kind in STRING_KINDS}


def declare(types: dict[str, str]) -> str:
    return ", ".join(f"{kind} {name}" for name, kind in types.items())


def stems(function: Function) -> list[str]:
    names = [function.c_name] + [f"{function.c_name}_cptr"] * returns_pointer(function)
    return [name.lower() for name in names + [EARLY_NAMES.get(function.name, "")] if name]


def classic_names(function: Function) -> list[str]:
    both = [prefix + stem for stem in stems(function) for prefix in ("p", "")]
    return (
        [] if is_large(function) else [name for stem in both for name in (f"{stem}_", stem, f"{stem}__", stem.upper())]
    )


def f08_names(function: Function, suffix: str) -> list[str]:
    """MPICH spells the profiling names pmpir_, and MPICH 4 the large-count ones _large."""
    ends = [f"{stem}_{suffix}_" for stem in stems(function) if not stem.endswith("_cptr")]
    ends += [f"{function.c_name.lower().removesuffix('_c')}_{suffix}_large_"] * is_large(function)
    return [name for end in ends for name in (f"p{end}", end, end.replace("mpi", "pmpir", 1))]


def procedure(function: Function, names: list[str], f08: bool) -> str:
    call = FortranTranslator(function, f08).call()
    body = (
        f"return {call};" if function.result else f"set_ierror(ierror, {call});" if has_ierror(function) else f"{call};"
    )
    return export(names, c_type(function.result or "void"), declare(signature(function)), body)


def with_sections(function: Function, target: str) -> str:
    """The form that takes array descriptors, in terms of the one that takes addresses."""
    parameters = dummies(function)
    types = signature(function)
    arguments = {name: name for name in types}
    kinds = [parameter.kind for parameter in parameters]
    blocking = not ({"Request", "Win"} & set(kinds) or re.search("_(begin|end)", function.name))
    collective = "recvbuf" in types and "sendtag" not in types
    body = ""
    for index, (name, buffer) in enumerate((parameter.name, parameter) for parameter in parameters):
        if buffer.kind != "buffer":
            continue
        types[name], arguments[name] = "Descriptor*", f"{name}->base"
        refusal = f'return refuse_section("{function.c_name}", ierror); '
        if "Datatype" not in kinds:
            if buffer.direction == "inout":  # memory that the library keeps, as for a window
                body += f"if (!{name}->contiguous()) {refusal}"
        elif blocking:
            body += f"PackedSection {name}_section({name}, Flow::{buffer.direction}); "
            arguments[name] = f"{name}_section.address()"
        elif kinds[index + 1 : index + 3] in (["int", "Datatype"], ["Count", "Datatype"]) and not collective:
            count, datatype = parameters[index + 1 : index + 3]
            body += f"TypedSection {name}_section({name}, {count.name}, {datatype.name}); "
            body += f"if (!{name}_section.usable()) {refusal}"
            arguments[count.name] = f"{name}_section.count<{c_type(count.kind)}>()"
            arguments[datatype.name] = f"{name}_section.datatype()"
        else:
            body += f"if (!{name}->contiguous()) {refusal}"
    body += f"binding_{target}({', '.join(arguments.values())});"
    return export(f08_names(function, "f08ts"), "void", declare(types), body)


def binding(function: Function) -> str:
    classic, f08 = classic_names(function), f08_names(function, "f08")
    if classic and any(parameter.name == "buffer_addr" for parameter in function.parameters):
        return procedure(function, classic, f08=False) + procedure(function, f08, f08=True)
    names = classic + f08
    return procedure(function, names, f08=True) + (with_sections(function, names[0]) if has_buffer(function) else "")


def expand(pattern: str) -> list[str]:
    match = re.search(r"\{([^{}]*)\}", pattern)
    if not match:
        return [pattern]
    first, _, last = match[1].partition("..")
    words = [str(number) for number in range(int(first), int(last) + 1)] if last else match[1].split(",")
    return list(dict.fromkeys(name for word in words for name in expand(pattern.replace(match[0], word, 1))))


def handle_variables(abi: str, pattern: str) -> str:
    values = {member.name.lower(): signed(member.values(abi)[-1]) for _, member in tables.handles_of(abi)}
    values |= {"long_long_int": values["long_long"], "c_complex": values["c_float_complex"]}
    return "".join(
        f"BELAY_VARIABLE(int, {pattern.replace('*', name)}, {pattern.replace('*', name)}) = {value};\n"
        for name, value in values.items()
    )


def symbols(abi: str) -> str:
    table = sections("fortran_symbols.txt")
    text = '// Generated from src/abi/table.\n#include "abi/fortran/procedures.h"\n\n'
    for row in table["all"] + (table["vendors"] + table[abi] if abi in table else []):
        target, *patterns = row.split()
        for name in (name for pattern in patterns for name in expand(pattern)):
            text += handle_variables(abi, name) if target == "handle" else f"BELAY_ALIAS({name}, {target});\n"
    return text


def files() -> dict[str, str]:
    return {
        **by_heat("fortran", '#include "abi/fortran/sections.h"', "belay::abi", FORTRAN_FUNCTIONS, binding),
        **{f"abi/{abi}_procedures.cpp": symbols(abi) for abi in tables.ABIS},
    }
