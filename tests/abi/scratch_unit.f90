! Keeps its state in a scratch unit, which has no name on disk. It goes on until a file named "finish" appears.
program scratch_unit
  use mpi
  implicit none
  integer :: rank, ierror, unit, step, i, stored
  logical :: finish
  call MPI_Init(ierror)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
  open (newunit=unit, status='scratch', form='unformatted')
  step = 0
  finish = .false.
  do while (.not. finish .or. step < 100)
    step = step + 1
    write (unit) step + rank
    flush (unit)
    if (rank == 0) inquire (file='finish', exist=finish)
    call MPI_Bcast(finish, 1, MPI_LOGICAL, 0, MPI_COMM_WORLD, ierror)
    if (step == 100 .and. rank == 0) then
      print '(a)', 'written'
      flush (6)
    end if
    if (step > 100) call pause()
  end do
  rewind (unit)
  do i = 1, step
    read (unit) stored
    if (stored /= i + rank) error stop 'the scratch unit lost a record'
  end do
  if (rank == 0) print '(a)', 'read back'
  call MPI_Finalize(ierror)

contains

  subroutine pause()
    interface
      subroutine usleep(microseconds) bind(C)
        integer(4), value :: microseconds
      end subroutine
    end interface
    call usleep(2000)
  end subroutine

end program
