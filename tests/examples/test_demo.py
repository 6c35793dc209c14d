from harness import BUILD, SOURCE, belay, command

HEAT = BUILD / "examples" / "heat"


def test_demo_restarts_to_the_same_answer():
    output = command(SOURCE / "examples" / "demo", BUILD, 4000).stdout
    assert "The same answer, bit for bit: checksum" in output
    assert output.rpartition("belay restart")[2].count("greatest change") <= 8, "the job started afresh"


def test_heat_computes_one_plate_on_any_number_of_ranks():
    outputs = {belay("run", "-n", ranks, HEAT, 31, 50).stdout for ranks in (1, 2, 5)}
    assert len(outputs) == 1 and "checksum" in outputs.pop()
