"""Launch and checkpoint coordination for more hosts than a test can have."""

import json

from harness import command, program

ROUNDS = 5


def simulate(hosts):
    return json.loads(command(program("simulate_scale"), hosts, 8).stdout)


def test_depth_is_logarithmic_and_the_roots_load_at_most_linear():
    small, large = simulate(1000), simulate(10000)
    assert (small["launch_depth"], large["launch_depth"]) == (2, 3)
    assert large["checkpoint_hops"] == ROUNDS * 2 * 3
    assert large["root_messages"] == small["root_messages"] == ROUNDS * 2 * 32
    assert small["root_bytes"] < large["root_bytes"] < 12 * small["root_bytes"]
