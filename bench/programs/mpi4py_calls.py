"""The 8-byte latency and allreduce of the micro-benchmarks, through mpi4py, on two ranks."""

from array import array

from mpi4py import MPI

STEPS = 10_000


def main() -> None:
    world = MPI.COMM_WORLD
    rank = world.Get_rank()
    value, total = array("d", [0]), array("d", [0])

    world.Barrier()
    start = MPI.Wtime()
    for _ in range(STEPS):
        if rank == 0:
            world.Send(value, 1)
        world.Recv(value, 1 - rank)
        value[0] += 1
        if rank == 1:
            world.Send(value, 0)
    middle = MPI.Wtime()
    for _ in range(STEPS):
        world.Allreduce(value, total)
    end = MPI.Wtime()

    if total[0] != 4 * STEPS - 1:
        world.Abort(1)
    if rank == 0:
        print(f"latency:8 {(middle - start) / (2 * STEPS)}\nallreduce:8 {(end - middle) / STEPS}\ndone", flush=True)


main()
