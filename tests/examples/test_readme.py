"""Types the README's commands into a shell, and holds the manual to its own links and to the commands' help."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import BELAY, BUILD, SOURCE, belay, command, wait_until

README = (SOURCE / "README.md").read_text()
PAGES = [SOURCE / "README.md", *sorted((SOURCE / "docs").glob("*.md"))]


def block(language):
    return re.search(rf"^```{language}\n(.*?)^```$", README, re.MULTILINE | re.DOTALL)[1].splitlines()


def energies():
    log = Path("log.lammps")
    return re.findall(r"^ +\d+ +\S+ +\S+ +\S+ *$", log.read_text(), re.MULTILINE) if log.exists() else []


def test_lammps_finishes_over_another_library_with_the_energies_of_its_own_mpi(job):
    export, run, checkpoint, kill, restart = (line[2:] for line in block("console") if line.startswith("$ "))
    Path("examples").symlink_to(SOURCE / "examples")
    Path("build").symlink_to(BUILD)
    lammps = run[run.index("lmp") :].rstrip("& ").split()
    command("mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--mca", "mpi_yield_when_idle", "1", "-n", 2, *lammps)
    expected = energies()
    assert len(expected) == 17
    Path("log.lammps").unlink()

    with job.spawn("bash", "-e", stdin=subprocess.PIPE, text=True).launcher.stdin as keyboard:
        print("trap 'kill -9 $(jobs -p) 2>/dev/null || true' EXIT", export, run, sep="\n", file=keyboard, flush=True)
        wait_until(energies, "LAMMPS to start its run")
        print(checkpoint, kill, "cp log.lammps at-the-kill", restart, sep="\n", file=keyboard)
    shown = "".join(line + "\n" for line in block("console") if not line.startswith(("$ ", "belay: ")))
    assert job.wait() == shown.replace("/home/me/belay", str(Path.cwd()))
    assert "Total wall time" not in Path("at-the-kill").read_text()
    assert job.status()["mpi"].startswith("MPICH")
    assert energies() == expected


def test_the_batch_line_starts_a_job_and_then_continues_it(job):
    command(BELAY.with_name("mpicc"), SOURCE / "tests/main_job.c", "-o", "solver")
    [line] = block("sh")
    batch = {"env": {**os.environ, "PATH": f"{BELAY.parent}:{os.environ['PATH']}"}}
    job.spawn("sh", "-c", "exec " + line, **batch)
    wait_until(lambda: job.stdout, "the job to get half-way")
    job.launcher.terminate()
    job.wait(75)
    Path("go").touch()
    assert re.fullmatch(r"waiting\nchecksum \w+\n", job.spawn("sh", "-c", "exec " + line, **batch).wait())


def test_the_make_commands_exist():
    targets = {target for page in PAGES for target in re.findall(r"(?:^|`)make ([a-z-]+)(?=`| +#| [A-Z]+=|$)", page.read_text(), re.M)}
    assert {"demo", "test"} < targets
    command("make", "--dry-run", "-C", SOURCE, *targets)


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in README] == []


def anchors(page):
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in re.findall(r"^#+ (.*)", page.read_text(), re.M)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_commands_have_the_options_shown(page):
    text = page.read_text()
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"
    for name, rest in re.findall(r"(?:^|`|\$ )belay ([a-z]+)((?: +[^ `\n#]+)*)", text, re.MULTILINE):
        options = re.findall(r"--[a-z][a-z-]*", rest.partition(" -- ")[0])
        assert not options or set(options) <= set(re.findall(r"--[a-z-]+", belay("help", name).stdout)), rest
