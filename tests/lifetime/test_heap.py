import os

from harness import belay, program


def test_freed_buffers_stay_in_the_heap_unless_the_user_says_otherwise():
    words = "run", "-n", 1, program("step_buffers")
    assert belay(*words).stdout == "4 MiB\n"
    assert belay(*words, env={**os.environ, "MALLOC_TRIM_THRESHOLD_": "0"}).stdout == "0 MiB\n"
