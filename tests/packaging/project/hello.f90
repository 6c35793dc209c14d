program hello
  use mpi_f08
  character(MPI_MAX_LIBRARY_VERSION_STRING) :: version
  integer :: length, rank, size
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, size)
  call MPI_Get_library_version(version, length)
  if (rank == 0) print '(i0, " ranks of ", a5)', size, version
  call MPI_Finalize()
end program
