"""generate.py INCLUDE GENERATED: writes everything that derives from the API table into those two folders."""

from __future__ import annotations

import sys
from pathlib import Path

import entries
import fortran_bindings
import fortran_modules
import headers
import skins
import tables


def write_if_changed(path: Path, text: str) -> None:
    """Leaves an unchanged file alone, so that nothing is compiled again because of it."""
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def main(include: Path, generated: Path) -> None:
    files = {
        include / "mpi.h": headers.mpi_h(),
        include / "mpif.h": fortran_modules.mpif_h(),
        generated / "mpi/api.h": headers.api_h(),
    }
    for module in (entries, tables, skins, fortran_bindings, fortran_modules):
        files.update({generated / name: text for name, text in module.files().items()})
    for path, text in files.items():
        write_if_changed(path, text)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
