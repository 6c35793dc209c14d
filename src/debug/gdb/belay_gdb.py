"""Teaches gdb MPI handles and statuses, which Belay's plug-in reads; the command mpi-queues; and a backend's frames."""

import ctypes
import os
import signal
import struct
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Optional

import gdb
import gdb.unwinder

AT_ENTRY = 9

# The values of debug::ObjectKind.
KINDS = {"MPI_Comm": 0, "MPI_Datatype": 1, "MPI_Errhandler": 2, "MPI_Request": 8, "MPI_Win": 10}

Fetch = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_uint64, ctypes.c_void_p, ctypes.c_size_t)
plugin = ctypes.CDLL(str(Path(__file__).resolve().parents[2] / "lib/libbelay-debugger.so"))
plugin.belay_describe_handle.argtypes = [Fetch, ctypes.c_uint64, ctypes.c_bool, ctypes.c_int, ctypes.c_uint64]
plugin.belay_describe_queues.argtypes = [Fetch, ctypes.c_uint64]
plugin.belay_describe_handle.restype = plugin.belay_describe_queues.restype = ctypes.c_char_p


def read_memory(address: int, to: int, size: int) -> bool:
    try:
        ctypes.memmove(to, bytes(gdb.selected_inferior().read_memory(address, size)), size)
    except (gdb.error, OverflowError):
        return False
    return True


fetch = Fetch(read_memory)


def address_of(symbol: str) -> int:
    try:
        line = gdb.execute(f"info address {symbol}", to_string=True)
    except gdb.error:
        return 0
    return next(int(word.rstrip("."), 16) for word in line.split() if word.startswith("0x"))


def describe_handle(kind: int, value: Any) -> Optional[str]:
    layout, openmpi = address_of("belay_debug_layout"), address_of("belay_openmpi_objects") != 0
    if layout == 0:
        return None
    return plugin.belay_describe_handle(fetch, layout, openmpi, kind, int(value) % 2**64).decode(errors="replace") or None


def describe_status(value: Any) -> str:
    names = [field.name for field in value.type.strip_typedefs().fields()]
    if "count_lo" in names:
        high = int(value["count_hi_and_cancelled"]) % 2**32
        size, cancelled = int(value["count_lo"]) % 2**32 + (high >> 1 << 32), high & 1
    elif "_ucount" in names:
        size, cancelled = int(value["_ucount"]), int(value["_cancelled"])
    else:
        low, high, cancelled = (int(value["MPI_internal"][at]) % 2**32 for at in range(3))
        size = low + (high << 32)
    state = ", cancelled" if cancelled else ""
    return f"source {value['MPI_SOURCE']}, tag {value['MPI_TAG']}, {size} bytes, error {value['MPI_ERROR']}{state}"


class Text:
    def __init__(self, text: str) -> None:
        self.text = text

    def to_string(self) -> str:
        return self.text


def printer_for(value: Any) -> Optional[Text]:
    named = value.type.unqualified()
    while named.name not in KINDS and named.name != "MPI_Status" and named.code == gdb.TYPE_CODE_TYPEDEF:
        named = named.target().unqualified()
    if (named.name not in KINDS and named.name != "MPI_Status") or value.is_optimized_out:
        return None
    text = describe_status(value) if named.name == "MPI_Status" else describe_handle(KINDS[named.name], value)
    return Text(text) if text else None


class Queues(gdb.Command):  # type: ignore[misc]
    """Show this rank's pending sends, posted receives and unmatched messages."""

    def invoke(self, argument: str, from_terminal: bool) -> None:
        gdb.write(plugin.belay_describe_queues(fetch, address_of("belay_debug_layout")).decode(errors="replace"))


def unpack(layout: str, address: int) -> tuple[Any, ...]:
    return struct.unpack(layout, gdb.selected_inferior().read_memory(address, struct.calcsize(layout)))


class BackendUnwinder(gdb.unwinder.Unwinder):  # type: ignore[misc]
    """Goes from the backend, whose libraries gdb does not know, straight to the frame that called it."""

    way_out = 0

    def locate(self, event: Any = None) -> None:
        """Not while unwinding, since looking up a symbol needs the frames."""
        if not self.way_out:
            self.way_out = address_of("belay_debug_way_out")
            gdb.invalidate_cached_frames()

    def __call__(self, frame: Any) -> Any:
        if not self.way_out:
            return None
        try:
            thread_at, stack_at, code = unpack("PPP", self.way_out)
            (thread,), (stack,) = unpack("i", thread_at), unpack("P", stack_at)
        except gdb.error:
            return None
        sp, pc = frame.read_register("sp"), frame.read_register("pc")
        if thread != gdb.selected_thread().ptid[1] or int(sp) >= stack:
            return None
        caller = frame.create_unwind_info(SimpleNamespace(sp=gdb.Value(stack).cast(sp.type), pc=pc))
        caller.add_saved_register("sp", gdb.Value(stack).cast(sp.type))
        caller.add_saved_register("pc", gdb.Value(code).cast(pc.type))
        return caller


def attached_pid() -> int:
    inferior = gdb.selected_inferior()
    return int(inferior.pid) if inferior.was_attached and inferior.connection.type == "native" else 0


def load_program(pid: int) -> None:
    """The kernel names the restorer as a restored rank's program. The real one is the file that holds the entry point."""
    vector = struct.iter_unpack("PP", Path(f"/proc/{pid}/auxv").read_bytes())
    entry = next(value for key, value in vector if key == AT_ENTRY)
    for line in Path(f"/proc/{pid}/maps").read_text(errors="replace").splitlines():
        span, *_, path = line.split(maxsplit=5)
        begin, end = (int(bound, 16) for bound in span.split("-"))
        if begin <= entry < end and os.path.isfile(path) and path != os.readlink(f"/proc/{pid}/exe"):
            quoted = path.replace("\\", "\\\\").replace('"', '\\"')
            gdb.execute(f'with confirm off -- file "{quoted}"')


def release(event: Any) -> None:
    """A held rank that gdb lets run is held no longer. Without this it would stop again when gdb detaches."""
    gdb.events.cont.disconnect(release)
    if attached_pid():
        os.kill(attached_pid(), signal.SIGCONT)


if attached_pid():
    load_program(attached_pid())
unwinder = BackendUnwinder("belay-backend")
gdb.unwinder.register_unwinder(None, unwinder, replace=True)
unwinder.locate()
gdb.events.stop.connect(unwinder.locate)
gdb.pretty_printers.append(printer_for)
Queues("mpi-queues", gdb.COMMAND_STATUS)
gdb.events.cont.connect(release)
gdb.execute("handle SIGCONT SIGSTOP nostop noprint", to_string=True)
gdb.execute("handle SIGSTOP nopass", to_string=True)
