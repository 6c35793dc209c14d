"""Runs a program under the snapshot driver (driver.cpp), as an ordinary user."""

import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

from harness import BUILD, PATIENCE, program, wait_until

DAMAGED = 65
REFUSED = 69
NOBODY = 65534

WAIT = """
import os, time
def wait():
    open("ready", "w").close()
    while not os.path.exists("go"):
        time.sleep(0.002)
"""


class Process:
    """Its folder holds copies of the programs, since another user may not be able to reach the build."""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="belay-snapshot-"))
        self.user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.getuid() == 0 else {}
        if self.user:
            os.chown(self.folder, NOBODY, NOBODY)
        for path in program("libsnapshot_driver.so"), program("snapshot_cases"), BUILD / "libexec/belay/belay-restore":
            shutil.copy(path, self.folder)
        self.child = None

    def _spawn(self, words, environment, wrapper=()):
        self.child = subprocess.Popen(
            [str(word) for word in (*wrapper, *words)],
            cwd=self.folder,
            env={"PATH": os.environ["PATH"], "BELAY_FAULTS": str(self.folder), **environment},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            **({} if wrapper else self.user),
        )

    def _wait_for(self, name):
        def there():
            ended = self.child.poll() is not None
            found = os.path.lexists(self.folder / name)
            assert found or not ended, f"status {self.child.returncode}: {self.child.stdout.read()}"
            return found

        wait_until(there, name)

    def _answer(self):
        self._wait_for("answer")
        text = os.readlink(self.folder / "answer")
        (self.folder / "answer").unlink()
        return text

    def start(self, *words, wrapper=(), **environment):
        """Returns when the program has created the file "ready"."""
        driver = [f"LD_PRELOAD={self.folder}/libsnapshot_driver.so", f"SNAPSHOT_FOLDER={self.folder}"]
        self._spawn(["env", *driver, *words], environment, wrapper)
        self._wait_for("ready")
        return self

    def start_python(self, script, **options):
        """Calling wait() in the script does as await_restore() in cases/case.h."""
        self.touch("script.py", WAIT + textwrap.dedent(script))
        return self.start(sys.executable, "script.py", **options)

    def start_case(self, name, **options):
        return self.start(self.folder / "snapshot_cases", name, **options)

    def next_round(self):
        (self.folder / "ready").unlink()
        self.touch("go")
        self._wait_for("ready")

    def touch(self, name, text=""):
        (self.folder / name).write_text(text)

    def ask(self, request):
        os.symlink(request, self.folder / "request")
        return self._answer()

    def save(self, name="image", base="-", mode="clone"):
        """Returns the bytes written."""
        answer = self.ask(f"save {name} {base} {mode}")
        assert answer.startswith("saved "), answer
        return int(answer.split()[1])

    def kill(self):
        self.child.kill()
        self.child.wait()
        self.child.stdout.close()

    def start_restorer(self, name="image", *words, wrapper=(), **environment):
        self.kill()
        words = ["--image", self.folder / name, "--objects", self.folder / "objects", "--handoff", "a b", *words]
        self._spawn([self.folder / "belay-restore", *words], environment, wrapper)

    def restore(self, *words, **options):
        """Kills the process first."""
        self.start_restorer(*words, **options)
        assert self._answer() == "restored a b"

    def failed_restore(self, status, *words, **options):
        """Returns the restorer's one line."""
        self.start_restorer(*words, **options)
        text = self.output(status)
        assert len(text.splitlines()) == 1
        return text

    def output(self, status=0):
        text = self.child.communicate(timeout=PATIENCE)[0]
        assert self.child.returncode == status, text
        return text

    def finish(self):
        self.touch("go")
        return self.output()

    def close(self):
        if self.child and self.child.poll() is None:
            self.kill()
        shutil.rmtree(self.folder)
