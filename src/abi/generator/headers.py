"""mpi.h for applications, and mpi/api.h for the core."""

from __future__ import annotations

from model import (
    CALLBACKS,
    FAMILIES,
    FAMILY_TYPES,
    HANDLES,
    INT_FAMILIES,
    PUBLIC_FUNCTIONS,
    ROWS,
    TABLES,
    TOOL_HANDLES,
    Function,
    Parameter,
    c_type,
    handle_prefix,
)


def constants() -> list[str]:
    lines = [f"typedef struct MPI_ABI_{handle}* MPI_{handle};" for handle in (*HANDLES, *TOOL_HANDLES)]
    for family, members in FAMILIES.items():
        members = [member for member in members if member.is_standard]
        lines.append("")
        if family in ("safety", "ordering"):
            values = ",\n".join(f"  MPI_{member.name} = {member.standard}" for member in members)
            lines.append(f"typedef enum {FAMILY_TYPES[family]} {{\n{values}\n}} {FAMILY_TYPES[family]};")
            continue
        for member in members:
            value = f"({member.standard})" if member.standard.startswith("-") else member.standard
            if c_type(family) != "int":
                value = f"(({c_type(family)}){value})"
            lines.append(f"#define MPI_{member.name} {value}")
    return lines


def callbacks() -> list[str]:
    lines = []
    for callback in CALLBACKS.values():
        lines.append(f"typedef {callback.result}(MPI_{callback.name})({callback.parameters});")
        lines += [f"#define MPI_{name} ((MPI_{callback.name}*){int('DUP' in name)})" for name in callback.predefined]
    return lines


def prototypes(prefix: str) -> list[str]:
    lines = [
        f"{function.c_result} {prefix}_{function.name}({function.c_parameters()});" for function in PUBLIC_FUNCTIONS
    ]
    for handle in HANDLES:
        lines.append(f"int {prefix}_{handle_prefix(handle)}_toint(MPI_{handle} handle);")
        lines.append(f"MPI_{handle} {prefix}_{handle_prefix(handle)}_fromint(int number);")
    return lines


def mpi_h() -> str:
    text = (TABLES / "mpi.h.in").read_text()
    parts = {"CONSTANTS": constants(), "CALLBACKS": callbacks(), "FUNCTIONS": prototypes("MPI") + prototypes("PMPI")}
    for name, lines in parts.items():
        text = text.replace(f"@{name}@", "\n".join(lines))
    return text


def is_counts(parameter: Parameter) -> bool:
    """Whether the core takes this parameter of a table row as a view of either width."""
    return parameter.is_array and parameter.is_input and parameter.kind != parameter.large_kind


def core_functions() -> list[Function]:
    return [row for row in ROWS.values() if row.core_name == row.name and "dynamic" not in row.flags]


def core_declaration(row: Function) -> str:
    declared = [
        f"Callback {small.name}"
        if small.is_callback
        else f"Counts {small.name}"
        if is_counts(small)
        else large.c_declaration()
        for small, large in zip(row.parameters, row.large().parameters)
    ]
    result = c_type(row.result or ("int" if row.is_tool else "void"))
    return f"{result} {row.name}({', '.join(declared)})"


def api_h() -> str:
    declarations = "\n".join(f"{core_declaration(row)};" for row in core_functions() if "extension" not in row.flags)
    return f"""\
// What the core implements: one function for all the forms of each MPI call. Generated from src/abi/table.
#pragma once

#include <mpi.h>

#include "mpi/core/callback.h"
#include "mpi/core/counts.h"

namespace belay::mpi::api {{

{declarations}

}}  // namespace belay::mpi::api
"""


def families_h() -> str:
    limits = [member.name for member in FAMILIES["int"]]
    return f"""\
// The sections of constants.txt. Generated from src/abi/table.
#pragma once

namespace belay::abi {{

enum class HandleKind {{ {", ".join(HANDLES)} }};
enum class Family {{ {", ".join(INT_FAMILIES)} }};

struct Limits {{
  int {", ".join(name.lower() for name in limits)};
}};

}}  // namespace belay::abi
"""
