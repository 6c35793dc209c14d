"""What the tests of debugging share."""

import json
from pathlib import Path

from harness import belay, program, wait_until

TROUBLED = program("troubled")
SOURCE = Path(__file__).with_name("troubled.c")


def place_of(remark):
    """As "troubled.c:12", for the line that ends with that comment."""
    lines = SOURCE.read_text().splitlines()
    return f"{SOURCE.name}:{1 + next(at for at, line in enumerate(lines) if line.endswith('// ' + remark))}"


def why(job, until, ask=belay):
    """The first answer of `belay why --json` for which `until` holds."""

    def look():
        answer = json.loads(ask("why", job.folder, "--json").stdout)
        return until(answer) and answer

    return wait_until(look, "the ranks to get there")


def deadlock(job, **options):
    return why(job, lambda answer: answer["deadlock"], **options)


def column(answer, name):
    return [rank[name] for rank in answer["ranks"]]
