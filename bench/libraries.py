"""Builds the benchmark programs for each MPI library, and runs them under it or under Belay."""

import contextlib
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Union

SOURCE = Path(__file__).resolve().parent.parent
PROGRAMS = SOURCE / "bench" / "programs"
CORES = len(os.sched_getaffinity(0))
PATIENCE = 300

Command = Sequence[Union[str, int, float, Path]]
Values = dict[str, float]

NAMES = {"belay": "Belay", "mpich": "MPICH", "openmpi": "Open MPI"}
STOCK = ("mpich", "openmpi")
SOURCES = {
    "micro": sorted((PROGRAMS / "micro").glob("*.cpp")),
    "hello": [PROGRAMS / "hello.cpp"],
    "state": [PROGRAMS / "state.cpp"],
    "calls": [PROGRAMS / "calls.f90"],
    "heat": [SOURCE / "examples" / "heat.cpp"],
}


class Failure(Exception):
    """A run that gave no result, or a wrong one."""


class Unavailable(Exception):
    """This machine lacks what a group needs."""


def output_of(command: Command) -> str:
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=PATIENCE)
    except FileNotFoundError as error:
        raise Unavailable(f"{words[0]} is not installed") from error
    if done.returncode != 0:
        raise Failure(f"{' '.join(words)} ended with status {done.returncode}\n{done.stdout}{done.stderr}")
    return done.stdout


class Running:
    """A job whose output is read as it comes. Leaving the context ends it."""

    def __init__(self, command: Command) -> None:
        self.words = [str(word) for word in command]
        self.lines: list[str] = []
        self._errors = tempfile.TemporaryFile("w+")
        self.started = time.perf_counter()
        self.process = subprocess.Popen(
            self.words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=self._errors, text=True
        )
        self._watchdog = threading.Timer(PATIENCE, self.process.terminate)
        self._watchdog.start()

    def __enter__(self) -> "Running":
        return self

    def __exit__(self, *_: object) -> None:
        self._watchdog.cancel()
        self.process.send_signal(signal.SIGINT)
        self.allow_to_end()
        self.process.kill()
        self.process.wait()
        assert self.process.stdout
        self.process.stdout.close()
        self._errors.close()

    def allow_to_end(self) -> None:
        """Waits only briefly: across namespace hosts MPICH often hangs in MPI_Finalize."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(2)

    def seconds(self) -> float:
        return time.perf_counter() - self.started

    def read_until(self, start: str) -> float:
        """Returns the seconds from the job's start to a line that starts so."""
        assert self.process.stdout
        for line in self.process.stdout:
            self.lines.append(line.strip())
            if line.startswith(start):
                return self.seconds()
        raise self._failure(f"printed no '{start}'")

    def finish(self) -> float:
        """Returns the seconds from the job's start to its successful end."""
        if self.process.wait() != 0:
            raise self._failure(f"ended with status {self.process.returncode}")
        return self.seconds()

    def values(self) -> Values:
        """The lines that are a name and a number."""
        found = {}
        for line in self.lines:
            with contextlib.suppress(ValueError):
                name, number = line.split()
                found[name] = float(number)
        return found

    def _failure(self, what: str) -> Failure:
        self._errors.seek(0)
        return Failure(f"{' '.join(self.words)[:200]} {what}\n{self._errors.read()[-2000:]}")


def values_of(command: Command) -> Values:
    with Running(command) as job:
        job.read_until("done")
        job.finish()
        return job.values()


def seconds_of(command: Command) -> float:
    with Running(command) as job:
        job.read_until("done")
        return job.finish()


@contextlib.contextmanager
def fresh_directory() -> Iterator[None]:
    """Works in an empty directory, beside the present one's files."""
    before = os.getcwd()
    with tempfile.TemporaryDirectory(dir=before) as directory:
        os.chdir(directory)
        try:
            yield
        finally:
            os.chdir(before)


@dataclass
class Libraries:
    build: Path

    @property
    def belay(self) -> Path:
        return self.build / "bin" / "belay"

    def program(self, name: str, library: str) -> Path:
        """Compiles it if it is out of date."""
        binary = self.build / "bench" / library / name
        sources = SOURCES[name]
        fortran = sources[0].suffix == ".f90"
        wrapper = "mpifort" if fortran else "mpicxx"
        compiler = str(self.build / "bin" / wrapper) if library == "belay" else f"{wrapper}.{library}"
        newest = max(path.stat().st_mtime for path in [*sources, *sources[0].parent.glob("*.h")])
        if not binary.exists() or binary.stat().st_mtime < newest:
            binary.parent.mkdir(parents=True, exist_ok=True)
            flags = [] if fortran else ["-std=c++17", "-pthread", "-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX"]
            output_of([compiler, "-O2", *flags, *sources, "-o", binary])
        return binary

    def launcher(self, library: str, ranks: int, crowded: bool = False) -> Command:
        """Ranks are bound to cores if there are enough. If not, or if `crowded`, the library is told to yield."""
        crowded = crowded or ranks > CORES
        binding = "none" if crowded else "core"
        if library == "mpich":
            yielding = ["-genv", "MPIR_CVAR_POLLS_BEFORE_YIELD", "1"] if crowded else []
            return ["mpiexec.mpich", "-n", ranks, "-bind-to", binding, *yielding]
        if library == "openmpi":
            yielding = ["--oversubscribe", "--mca", "mpi_yield_when_idle", "1"] if crowded else []
            return ["mpirun.openmpi", "--allow-run-as-root", "-n", ranks, "--bind-to", binding, *yielding]
        return [self.belay, "run", "-n", ranks]
