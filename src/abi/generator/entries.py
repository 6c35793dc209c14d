"""libbelay's entry points, belay_MPI_*, and the standard ABI's library in front of them."""

from __future__ import annotations

from typing import Callable

import headers
from model import FUNCTIONS, HANDLES, PUBLIC_FUNCTIONS, Function, Parameter, c_type, handle_prefix

WITH_ERROR_HANDLER = ("Comm", "Win", "File", "Session")


def by_heat(
    stem: str,
    includes: str,
    namespace: str,
    functions: list[Function],
    define: Callable[[Function], str],
    extra: str = "",
) -> dict[str, str]:
    """Two sources, which the build compiles with different optimisation."""
    sources = {}
    for heat in ("hot", "cold"):
        body = "".join(define(function) for function in functions if ("hot" in function.flags) == (heat == "hot"))
        sources[f"abi/{stem}_{heat}.cpp"] = (
            f"// Generated from src/abi/table.\n{includes}\n\nnamespace {namespace} {{\n\n"
            f"{body}{extra * (heat == 'cold')}\n}}  // namespace {namespace}\n"
        )
    return sources


def export(names: list[str], result: str, parameters: str, body: str) -> str:
    """A function under the first name, with the others as weak aliases that a profiler may replace."""
    aliases = "".join(f"BELAY_ALIAS({name}, {names[0]});\n" for name in names[1:])
    return f'BELAY_EXPORT {result} binding_{names[0]}({parameters}) asm("{names[0]}");\n' + (
        f"BELAY_BINDING {result} binding_{names[0]}({parameters}) {{ {body} }}\n{aliases}"
    )


def export_c(name: str, result: str, parameters: str, body: str) -> str:
    return export([f"P{name}", name], result, parameters, body)


def signature(function: Function) -> str:
    declared = [
        f"belay::mpi::Callback {parameter.name}" if parameter.is_callback else parameter.c_declaration()
        for parameter in function.parameters
    ]
    return f"BELAY_EXPORT {function.c_result} belay_MPI_{function.name}({', '.join(declared)})"


def entries_h() -> str:
    declarations = "".join(f"{signature(function)};\n" for function in FUNCTIONS)
    return f"""\
// What libbelay exports to the bindings: the standard ABI, but for callbacks. Generated from src/abi/table.
#pragma once

#include <mpi.h>

#include "base/export.h"
#include "mpi/core/callback.h"

{declarations}
// Raises an error that a binding found, and returns its code.
BELAY_EXPORT int belay_raise(const char* call, int code, const char* text);
"""


def subject(function: Function) -> str:
    """The handle whose error handler gets the call's errors."""
    for parameter in function.parameters:
        if parameter.kind in WITH_ERROR_HANDLER and parameter.direction == "inout":
            return f"{parameter.name} ? handle_value(*{parameter.name}) : 0"
    if function.name in ("File_open", "File_delete", "Register_datarep"):
        return "handle_value(MPI_FILE_NULL)"
    for kinds in (WITH_ERROR_HANDLER, ("Errhandler",)):
        for parameter in function.parameters:
            if parameter.kind in kinds and parameter.is_input:
                return f"handle_value({parameter.name})"
    return "0"


def core_argument(parameter: Parameter) -> str:
    narrow = parameter.kind == "int" and parameter.large_kind != "int" and not parameter.is_input
    return f"WideResult({parameter.name})" if narrow else parameter.name


def entry(function: Function) -> str:
    name = f'"{function.c_name.removesuffix("_fortran")}"'
    allowed = "always" if function.is_tool or "anytime" in function.flags else "when_initialised"
    gate = f"const {'Entry' if 'hot' in function.flags else 'ColdEntry'} entry({name}, Allowed::{allowed}); "
    call = f"api::{function.core_name}({', '.join(map(core_argument, function.parameters))})"
    if "dynamic" in function.flags:
        work = "refuse_dynamic_processes();"
    else:
        work = f"return {call};" if function.result or function.is_tool else f"{call}; return MPI_SUCCESS;"
    subject_line = "" if function.is_tool else f"  const int subject = {subject(function)};\n"
    return f"""\
{signature(function)} {{
{subject_line}  Error* failure;
  try {{ {"" if "ungated" in function.flags else gate}{work} }}
  catch (const std::exception& exception) {{ failure = capture(exception); }}
  return {"tool_error_code(failure)" if function.is_tool else f"raise({name}, subject, failure)"};
}}
"""


def standard_binding(function: Function) -> str:
    arguments = [
        f"c_callback<StandardAbi, {'MPI_Count' if parameter.kind.endswith('_c') else 'int'}>({parameter.name})"
        if parameter.is_callback
        else parameter.name
        for parameter in function.parameters
    ]
    body = f"return belay_MPI_{function.name}({', '.join(arguments)});"
    return export_c(function.c_name, function.c_result, function.c_parameters(), body)


def standard_casts() -> str:
    return "".join(
        export_c(f"MPI_{handle_prefix(handle)}_toint", "int", f"{c_type(handle)} handle", "return number_of(handle);")
        + export_c(
            f"MPI_{handle_prefix(handle)}_fromint",
            c_type(handle),
            "int number",
            f"return handle_of<{c_type(handle)}>(number);",
        )
        for handle in HANDLES
    )


def files() -> dict[str, str]:
    return {
        "abi/entries.h": entries_h(),
        "abi/families.h": headers.families_h(),
        **by_heat("entries", '#include "abi/entries/support.h"', "belay::mpi", FUNCTIONS, entry),
        **by_heat(
            "standard",
            '#include "abi/standard/c_abi.h"',
            "belay::abi",
            PUBLIC_FUNCTIONS,
            standard_binding,
            standard_casts(),
        ),
    }
