! The empty call and the 8-byte latency of the micro-benchmarks, through the mpi_f08 module, on two ranks.
program calls
  use mpi_f08
  implicit none
  integer, parameter :: empty_calls = 1000000, round_trips = 20000
  integer :: rank, step
  double precision :: value, start

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  value = 0

  start = MPI_Wtime()
  do step = 1, empty_calls
    call MPI_Send(value, 1, MPI_DOUBLE_PRECISION, MPI_PROC_NULL, 0, MPI_COMM_WORLD)
  end do
  if (rank == 0) print '(a, es12.5)', 'empty-call ', (MPI_Wtime() - start) / empty_calls

  call MPI_Barrier(MPI_COMM_WORLD)
  start = MPI_Wtime()
  do step = 1, round_trips
    if (rank == 0) call MPI_Send(value, 1, MPI_DOUBLE_PRECISION, 1, 0, MPI_COMM_WORLD)
    call MPI_Recv(value, 1, MPI_DOUBLE_PRECISION, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    value = value + 1
    if (rank == 1) call MPI_Send(value, 1, MPI_DOUBLE_PRECISION, 0, 0, MPI_COMM_WORLD)
  end do
  if (nint(value) /= 2 * round_trips - rank) call MPI_Abort(MPI_COMM_WORLD, 1)
  if (rank == 0) print '(a, es12.5, /, a)', 'latency:8 ', (MPI_Wtime() - start) / (2 * round_trips), 'done'
  call MPI_Finalize()
end program
