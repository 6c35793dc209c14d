"""The compiler wrappers of Belay and of the two MPI libraries whose binaries it runs."""

from pathlib import Path

from harness import BUILD, command

HERE = Path(__file__).resolve().parent
VENDORS = ["mpich", "openmpi"]
ABIS = ["belay", *VENDORS]


def build(abi, wrapper, source, *flags, output="program"):
    compiler = BUILD / "bin" / wrapper if abi == "belay" else f"{wrapper}.{abi}"
    command(compiler, HERE / source, *flags, "-o", output)
    return Path(output).resolve()
