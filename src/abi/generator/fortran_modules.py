"""Belay's own Fortran interfaces: mpif.h and the modules mpi and mpi_f08, with the standard ABI's numbers."""

from __future__ import annotations

from fortran_model import FORTRAN_FUNCTIONS, SHORT_ADDRESS, dummies, has_buffer, has_ierror, is_large, returns_pointer
from model import FAMILIES, HANDLES, ROWS, TABLES, TOOL_HANDLES, Function, Parameter, signed

# Fortran's strings have no terminator, and its arrays count from 1.
INTEGERS = {
    member.name: signed(member.standard) - member.name.startswith("MAX_")
    for family, members in FAMILIES.items()
    if family not in (*HANDLES, *TOOL_HANDLES, "displacement")
    for member in members
    if member.is_standard and not member.name.startswith(("T_", "F_"))
} | {
    "STATUS_SIZE": 8,
    "SOURCE": 1,
    "TAG": 2,
    "ERROR": 3,
    "INTEGER_KIND": 4,
    "ADDRESS_KIND": 8,
    "OFFSET_KIND": 8,
    "COUNT_KIND": 8,
}

PREDEFINED = {
    member.name: (handle, signed(member.values("standard")[0]))
    for handle in HANDLES
    for member in FAMILIES[handle]
    if member.is_standard or member.name in ("LB", "UB")
}
PREDEFINED |= {"LONG_LONG_INT": PREDEFINED["LONG_LONG"], "C_COMPLEX": PREDEFINED["C_FLOAT_COMPLEX"]}

SENTINELS = {
    "bottom": "integer {}",
    "in_place": "integer {}",
    "buffer_automatic": "integer {}",
    "unweighted": "integer {}(1)",
    "weights_empty": "integer {}(1)",
    "errcodes_ignore": "integer {}(1)",
    "argv_null": "character {}(1)",
    "argvs_null": "character {}(1,1)",
}
STATUS_SENTINELS = {"status_ignore": "integer {}(8)", "statuses_ignore": "integer {}(8,1)"}
CALLBACKS = [
    f"MPI_{kind}{name}_FN" for kind in ("", "COMM_", "TYPE_", "WIN_") for name in ("DUP", "NULL_COPY", "NULL_DELETE")
]
WIDE_KINDS = {
    "Aint": "ADDRESS",
    "state": "ADDRESS",
    "address": "ADDRESS",
    "Count": "COUNT",
    "Offset": "OFFSET",
    "displacement": "OFFSET",
}


def constant(kind: str, name: str, value: object) -> list[str]:
    return [f"{kind} MPI_{name}", f"parameter (MPI_{name}={value})"]


def commons(sentinels: dict[str, str]) -> list[str]:
    return [
        line
        for name, declaration in sentinels.items()
        for line in (declaration.format(f"MPI_{name.upper()}"), f"common /belay_{name}/ MPI_{name.upper()}")
    ]


def shared_declarations() -> list[str]:
    lines = [line for name, value in INTEGERS.items() for line in constant("integer", name, value)]
    lines += constant("integer(MPI_OFFSET_KIND)", "DISPLACEMENT_CURRENT", -1)
    lines += constant("logical", "SUBARRAYS_SUPPORTED", ".false.") + constant(
        "logical", "ASYNC_PROTECTS_NONBLOCKING", ".false."
    )
    return lines + commons(SENTINELS)


def classic_declarations() -> list[str]:
    lines = [line for name, (_, value) in PREDEFINED.items() for line in constant("integer", name, value)]
    return lines + commons(STATUS_SENTINELS) + [f"external {name}" for name in (*CALLBACKS, "MPI_CONVERSION_FN_NULL")]


def mpif_h() -> str:
    """Valid in both fixed and free form: statements begin in column 7 and end by column 72."""
    lines = shared_declarations() + classic_declarations()
    for function in (function for function in FORTRAN_FUNCTIONS if function.result):
        names = f"{function.c_name}, P{function.c_name}"
        lines += [f"{scalar_type(function.result or '', f08=False)} {names}", f"external {names}"]
    assert all(len(line) <= 66 for line in lines)
    return "! Belay's mpif.h. Generated from Belay's API table.\n" + "".join(f"      {line}\n" for line in lines)


def scalar_type(kind: str, f08: bool) -> str:
    if f08 and (kind in (*HANDLES, "Status", "address")):
        return "type(c_ptr)" if kind == "address" else f"type(MPI_{kind})"
    if kind in WIDE_KINDS:
        return f"integer(MPI_{WIDE_KINDS[kind]}_KIND)"
    if kind.startswith("string"):
        return "character(*)"
    return {"logical": "logical", "pointer": "logical", "double": "double precision"}.get(kind, "integer")


def declaration(parameter: Parameter, f08: bool, c_pointer: bool) -> list[str]:
    kind, name = parameter.kind, parameter.name
    if parameter.is_callback:
        return [f"procedure(MPI_{kind}) :: {name}" if f08 else f"external :: {name}"]
    if kind == "buffer" and f08:
        return [f"type(*), dimension(..), asynchronous{', intent(in)' * parameter.is_input} :: {name}"]
    if kind == "buffer" or (name == "buffer_addr" and not f08):
        return [f"!GCC$ ATTRIBUTES NO_ARG_CHECK :: {name}", f"type(*), dimension(*) :: {name}"]
    axes = ["MPI_STATUS_SIZE"] * (kind == "Status" and not f08) + ["3"] * (kind == "range")
    axes += ["count"] * (kind == "string_lists") + ["*"] * (
        kind.startswith("string") != parameter.is_array and kind != "string"
    )
    # An argument that may be one of the sentinels, or that the call may leave as it is, is not intent(out).
    may_stay = parameter.is_array or kind in ("Status", "string") or name == "attribute_val"
    intent = "in" if parameter.is_input else "inout" if parameter.direction == "inout" else "" if may_stay else "out"
    attributes = f", intent({intent})" if intent and (f08 or parameter.is_input) else ""
    scalar = scalar_type(kind, f08 or (c_pointer and kind == "address"))
    return [f"{scalar}{attributes} :: {name}{'(' + ','.join(axes) + ')' if axes else ''}"]


def interface_body(function: Function, name: str, f08: bool, c_pointer: bool = False) -> list[str]:
    parameters = dummies(function)
    names = [parameter.name for parameter in parameters] + ["ierror"] * has_ierror(function)
    unit = "function" if function.result else "subroutine"
    lines = [f"{unit} {name}({', '.join(names)})", "import", "implicit none"]
    lines += [line for parameter in parameters for line in declaration(parameter, f08, c_pointer)]
    lines += [f"integer{', optional' * f08}, intent(out) :: ierror"] * has_ierror(function)
    lines += [f"{scalar_type(function.result, f08)} :: {name}"] if function.result else []
    return lines + [f"end {unit}"]


def classic_interfaces() -> list[str]:
    lines = []
    for function in FORTRAN_FUNCTIONS:
        # The removed calls stay implicit, as in other MPI libraries' modules.
        if is_large(function) or function.flags & {"removed", "extension"}:
            continue
        for name in (function.c_name, f"P{function.c_name}"):
            bodies = interface_body(function, name, f08=False)
            if returns_pointer(function):
                bodies += interface_body(function, f"{name}_cptr", f08=False, c_pointer=True)
            lines += [f"interface {name * returns_pointer(function)}", *bodies, "end interface"]
    return lines


def f08_generic(function: Function) -> str | None:
    """The name under which mpi_f08 offers the function, if it does."""
    kinds = {parameter.kind for parameter in function.parameters}
    if (
        function.flags & {"removed", "extension"}
        or kinds & {SHORT_ADDRESS, "int_state"}
        or function.name.startswith(("Attr_", "Keyval_"))
    ):
        return None
    if not is_large(function) or any(parameter.is_callback for parameter in function.parameters):
        return function.c_name
    small = ROWS[function.name.removesuffix("_c")]
    widens = function.name in ROWS or any(each.kind == "int" != each.large_kind for each in small.parameters)
    return small.c_name if widens and not small.name.startswith(("Psend", "Precv")) else None


def f08_interfaces() -> list[str]:
    lines = []
    for function in FORTRAN_FUNCTIONS:
        generic = f08_generic(function)
        for prefix in ("", "P") if generic else ():
            specific = f"{prefix}{function.c_name}_f08{'ts' * has_buffer(function)}"
            lines += [f"interface {prefix}{generic}", *interface_body(function, specific, f08=True), "end interface"]
    return lines


def operators() -> tuple[list[str], list[str]]:
    interfaces, procedures = [], []
    for handle in HANDLES:
        for word, operator in (("eq", "=="), ("ne", "/=")):
            name = f"belay_{handle}_{word}"
            interfaces += [f"interface operator({operator})", f"module procedure {name}", "end interface"]
            procedures += [
                f"elemental logical function {name}(a, b)",
                f"type(MPI_{handle}), intent(in) :: a, b",
                f"{name} = a%MPI_VAL {operator} b%MPI_VAL",
                "end function",
            ]
    return interfaces, procedures


def sizeof() -> tuple[list[str], list[str]]:
    interfaces, procedures = [], []
    kinds = {"integer": (1, 2, 4, 8), "real": (4, 8, 16), "complex": (4, 8, 16), "logical": (4,), "character": (1,)}
    for base, kind in ((base, kind) for base, listed in kinds.items() for kind in listed):
        name = f"belay_sizeof_{base}{kind}"
        interfaces += ["interface MPI_Sizeof", f"module procedure {name}", "end interface"]
        procedures += [
            f"subroutine {name}(x, size, ierror)",
            f"{base}({'*' if base == 'character' else kind}), intent(in) :: x(..)",
            "integer, intent(out) :: size",
            "integer, optional, intent(out) :: ierror",
            "size = storage_size(x) / 8",
            "if (present(ierror)) ierror = MPI_SUCCESS",
            "end subroutine",
        ]
    return interfaces, procedures


def modules() -> str:
    (operator_interfaces, operator_procedures), (sizeof_interfaces, sizeof_procedures) = operators(), sizeof()
    parts = {
        "SHARED_DECLARATIONS": shared_declarations(),
        "HANDLE_TYPES": [
            line
            for handle in HANDLES
            for line in (f"type, bind(C) :: MPI_{handle}", "integer(c_int) :: MPI_VAL", "end type")
        ],
        "GENERICS": operator_interfaces + sizeof_interfaces,
        "PROCEDURES": operator_procedures + sizeof_procedures,
        "CLASSIC_DECLARATIONS": classic_declarations(),
        "CLASSIC_INTERFACES": classic_interfaces(),
        "F08_HANDLES": [
            f"type(MPI_{handle}), parameter :: MPI_{name} = MPI_{handle}({value})"
            for name, (handle, value) in PREDEFINED.items()
        ],
        "F08_INTERFACES": f08_interfaces(),
    }
    text = (TABLES / "modules.f90.in").read_text()
    for name, lines in parts.items():
        text = text.replace(f"@{name}@", "\n".join(lines))
    return text


def files() -> dict[str, str]:
    return {"abi/modules.f90": modules()}
