"""Each ABI's numbers, as the tables that binding/dialect.h declares."""

from __future__ import annotations

from model import FAMILIES, HANDLES, INT_FAMILIES, Constant, sections, signed

ABIS = ("standard", "mpich", "openmpi")
SLOT_BITS = 10
PREDEFINED_HANDLES = 0x300


def standard_number(constant: Constant) -> int:
    return signed(constant.values("standard")[0])


def handles_of(abi: str) -> list[tuple[int, Constant]]:
    """The predefined handles that the ABI has, each with the index of its kind."""
    return [(kind, member) for kind, handle in enumerate(HANDLES) for member in FAMILIES[handle] if member.values(abi)]


def handle_tables(abi: str) -> str:
    handles = [(kind, signed(member.values(abi)[-1]), standard_number(member)) for kind, member in handles_of(abi)]
    for attempt in range(1, 100_000):
        factor = attempt * 0x9E3779B1 % 2**32 | 1
        slots = {
            (number + (kind << 16)) * factor % 2**32 >> (32 - SLOT_BITS): (number, standard, kind)
            for kind, number, standard in handles
        }
        if len(slots) == len(set(handles)):
            break
    else:
        raise ValueError(f"two handles of one kind have the same {abi} value in constants.txt")
    slot_list = ", ".join("{%d, %d, %d}" % slots.get(slot, (0, 0, -1)) for slot in range(1 << SLOT_BITS))
    numbers = {standard: number for _, number, standard in reversed(handles)}
    number_list = ", ".join(str(numbers.get(standard, -1)) for standard in range(PREDEFINED_HANDLES))
    return f"{factor}u,\n  {{{slot_list}}},\n  {{{number_list}}}"


def family_pairs(abi: str, family: str) -> list[tuple[int, int]]:
    members = FAMILIES[family]
    pairs = [(standard_number(member), signed(value)) for member in members for value in member.values(abi)]
    if family == "error":  # last, so that they serve only in the direction of the program
        other = next(signed(member.values(abi)[0]) for member in members if member.name == "ERR_OTHER")
        pairs += [(standard_number(member), other) for member in members if not member.values(abi)]
    return pairs


def wildcards(abi: str, to_standard: bool) -> str:
    tables = []
    for family in ("rank", "tag"):
        known = dict(pair[::-1] if to_standard else pair for pair in family_pairs(abi, family))
        assert all(-4 <= value < 0 for value in known)
        tables.append(", ".join(str(known.get(value, "kNoSuchValue")) for value in range(-1, -5, -1)))
    return "{{%s}, {%s}}" % tuple(tables)


def dialect(abi: str) -> str:
    pairs: list[tuple[int, int]] = []
    families = []
    for family in INT_FAMILIES:
        start = len(pairs)
        pairs += family_pairs(abi, family)
        families.append(f"{{kPairs + {start}, kPairs + {len(pairs)}}}")
    return f"""\
// Generated from src/abi/table.
#include "abi/binding/dialect.h"

namespace belay::abi {{

static constexpr ValuePair kPairs[] = {{{", ".join("{%d, %d}" % pair for pair in pairs)}}};
static constexpr FamilyTable kFamilies[] = {{{", ".join(families)}}};
static_assert(kHandleSlotBits == {SLOT_BITS} && kPredefinedHandles == {PREDEFINED_HANDLES});

constinit const Dialect kDialect = {{
  Abi::{abi},
  {{{", ".join(member.values(abi)[0] for member in FAMILIES["int"])}}},
  {wildcards(abi, to_standard=True)},
  {wildcards(abi, to_standard=False)},
  {handle_tables(abi)},
  kFamilies}};
const MPI_Offset kDisplacementCurrent = {FAMILIES["displacement"][0].values(abi)[0]};

}}  // namespace belay::abi

#include "abi/fortran_hot.cpp"
{f'#include "abi/{abi}_hot.cpp"' * (abi != "standard")}
"""


def openmpi_objects() -> str:
    numbers = {member.values("openmpi")[0]: standard_number(member) for _, member in handles_of("openmpi")}
    objects = "".join(f"BELAY_VARIABLE(PredefinedObject, {name}, {name}) = {{{numbers[name]}}};\n" for name in numbers)
    symbols = {numbers[name]: name for name in reversed(numbers)}
    addresses = ", ".join(
        f"&{symbols[number]}" if number in symbols else "nullptr" for number in range(PREDEFINED_HANDLES)
    )
    return f"{objects}const Handle kPredefinedObjects[kPredefinedHandles] = {{{addresses}}};\n"


def openmpi_cxx_objects() -> str:
    symbols = {member.name: member.values("openmpi")[0] for _, member in handles_of("openmpi")}
    text = '// Generated from src/abi/table.\n#include "abi/openmpi/cxx/objects.h"\n\nnamespace belay::abi::cxx {\n\n'
    for cxx_class, rows in sections("cxx_objects.txt").items():
        for name, _, c_name in (word.partition("=") for row in rows for word in row.split()):
            symbol = symbols[c_name or name]
            text += f'extern "C" PredefinedObject {symbol} __attribute__((visibility("default")));\n'
            text += f"BELAY_VARIABLE(Object, object_{name}, _ZN3MPI{len(name)}{name}E) = "
            text += f"{{methods_of({cxx_class}_vtable), &{symbol}}};\n"
    return text + "\n}  // namespace belay::abi::cxx\n"


def files() -> dict[str, str]:
    return {f"abi/{abi}_dialect.cpp": dialect(abi) for abi in ABIS} | {"abi/openmpi_cxx.cpp": openmpi_cxx_objects()}
