! Uses every kind of argument that Fortran passes in its own way. Any MPI library runs it, on two ranks or more.
! It is compiled with one of MPIF_H, USE_MPI and USE_MPI_F08 defined.
#ifdef USE_MPI_F08
#define HANDLE(kind) type(kind)
#define STATUS(name) type(MPI_Status) :: name
#define FIELD(status, name) status%name
#else
#define HANDLE(kind) integer
#define STATUS(name) integer :: name(MPI_STATUS_SIZE)
#define FIELD(status, name) status(name)
#endif
#define CHECK(condition) call check(condition, __LINE__)

module tour
#if defined(USE_MPI_F08)
  use mpi_f08
#elif defined(USE_MPI)
  use mpi
#endif
  use, intrinsic :: iso_c_binding
  implicit none
#ifdef MPIF_H
  include 'mpif.h'
#endif
  integer :: rank, ranks, ierror, handled = 0
  integer(MPI_ADDRESS_KIND) :: deleted = 0

contains

  subroutine check(condition, line)
    logical, intent(in) :: condition
    integer, intent(in) :: line
    if (condition) return
    write (0, *) 'rank', rank, 'fails at line', line
    error stop
  end subroutine

  subroutine messages()
    integer :: out(3), count, index, previous
    integer, asynchronous :: in(5)
    integer(MPI_ADDRESS_KIND) :: address(1)
    HANDLE(MPI_Request) :: requests(2)
    HANDLE(MPI_Datatype) :: absolute
    STATUS(status)
    previous = mod(rank + ranks - 1, ranks)
    out = [rank, 2, 3]
    requests(1) = MPI_REQUEST_NULL
    call MPI_Irecv(in, 5, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, requests(2), ierror)
    call MPI_Send(out, 3, MPI_INTEGER, mod(rank + 1, ranks), 7, MPI_COMM_WORLD, ierror)
    call MPI_Waitany(2, requests, index, status, ierror)
    call MPI_Get_count(status, MPI_INTEGER, count, ierror)
    CHECK(index == 2 .and. count == 3 .and. in(1) == previous .and. requests(2) == MPI_REQUEST_NULL)
    CHECK(FIELD(status, MPI_SOURCE) == previous .and. FIELD(status, MPI_TAG) == 7)
    call MPI_Waitany(2, requests, index, MPI_STATUS_IGNORE, ierror)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, ierror)
    CHECK(index == MPI_UNDEFINED .and. ierror == MPI_SUCCESS)

    in = rank
    call MPI_Get_address(in(2), address(1), ierror)
    call MPI_Type_create_hindexed(1, [1], address, MPI_INTEGER, absolute, ierror)
    call MPI_Type_commit(absolute, ierror)
    call MPI_Bcast(MPI_BOTTOM, 1, absolute, 1, MPI_COMM_WORLD, ierror)
    call MPI_F_sync_reg(in)
    call MPI_Type_free(absolute, ierror)
    CHECK(in(2) == 1 .and. in(1) == rank)
  end subroutine

#ifdef USE_MPI_F08
  subroutine add(in_address, inout_address, count, datatype)
    type(c_ptr), value :: in_address, inout_address
    integer :: count
    integer, pointer :: in(:), inout(:)
    type(MPI_Datatype) :: datatype
    call c_f_pointer(in_address, in, [count])
    call c_f_pointer(inout_address, inout, [count])
#else
  subroutine add(in, inout, count, datatype)
    integer :: count, in(count), inout(count), datatype
#endif
    CHECK(datatype == MPI_INTEGER)
    inout = inout + in
  end subroutine

  subroutine collectives()
    integer :: values(6), sources, destinations
    logical :: weighted
    HANDLE(MPI_Op) :: op
    HANDLE(MPI_Comm) :: graph
    call MPI_Op_create(add, .true., op, ierror)
    values = 1
    call MPI_Allreduce(MPI_IN_PLACE, values(1:6:2), 3, MPI_INTEGER, op, MPI_COMM_WORLD, ierror)
    call MPI_Op_free(op, ierror)
    CHECK(all(values == [ranks, 1, ranks, 1, ranks, 1]) .and. op == MPI_OP_NULL)

    call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, [rank], MPI_UNWEIGHTED, 1, [rank], MPI_UNWEIGHTED, &
                                        MPI_INFO_NULL, .false., graph, ierror)
    call MPI_Dist_graph_neighbors_count(graph, sources, destinations, weighted, ierror)
    call MPI_Comm_free(graph, ierror)
    CHECK(sources == 1 .and. .not. weighted)
  end subroutine

  ! Only where mpi_f08 passes descriptors.
  subroutine nonblocking_sections()
#if defined(USE_MPI_F08) && !defined(OPENMPI)
    integer, asynchronous :: grid(4, 3), line(5)
    integer :: i
    type(MPI_Request) :: requests(2)
    type(MPI_Win) :: window
    grid = reshape([(i, i=1, 12)], [4, 3])
    call MPI_Isend(grid(1:4:2, :), 5, MPI_INTEGER, 0, 0, MPI_COMM_SELF, requests(1))
    call MPI_Irecv(line(5:1:-1), 5, MPI_INTEGER, 0, 0, MPI_COMM_SELF, requests(2))
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    CHECK(all(line == [9, 7, 5, 3, 1]))
    call MPI_Sendrecv(grid, 5_MPI_COUNT_KIND, MPI_INTEGER, 0, 0, line, 5_MPI_COUNT_KIND, MPI_INTEGER, 0, 0, &
                      MPI_COMM_SELF, MPI_STATUS_IGNORE)
    CHECK(all(line == [1, 2, 3, 4, 5]))
    call MPI_Win_create(line, 20_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_SELF, window)
    call MPI_Win_fence(0, window)
    call MPI_Accumulate(grid(1:4:2, :), 5, MPI_INTEGER, 0, 0_MPI_ADDRESS_KIND, 5, MPI_INTEGER, MPI_SUM, window)
    call MPI_Win_fence(0, window)
    call MPI_Win_free(window)
    CHECK(all(line == [2, 5, 8, 11, 14]))
#endif
  end subroutine

  ! Belay refuses the sections whose gaps a call would not skip.
  subroutine unusable_sections()
#if defined(USE_MPI_F08) && defined(BELAY)
    integer, asynchronous :: line(12)
    type(MPI_Datatype) :: spread, column
    type(MPI_Request) :: request
    type(MPI_Win) :: window
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN)
    call MPI_Type_vector(2, 1, 3, MPI_INTEGER, spread)
    call MPI_Type_create_resized(spread, 0_MPI_ADDRESS_KIND, 4_MPI_ADDRESS_KIND, column)
    call MPI_Type_commit(column)
    call MPI_Isend(line(1:12:2), 3, column, MPI_PROC_NULL, 0, MPI_COMM_SELF, request, ierror)
    CHECK(ierror == MPI_ERR_BUFFER)
    call MPI_Win_create(line(1:12:2), 24_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_SELF, window, ierror)
    CHECK(ierror == MPI_ERR_BUFFER)
#endif
  end subroutine

  subroutine strings()
    character(MPI_MAX_OBJECT_NAME) :: name
    character(10) :: value
    integer :: length
    logical :: found
    HANDLE(MPI_Info) :: info
    name = repeat('?', len(name))
    call MPI_Comm_set_name(MPI_COMM_SELF, 'alone   ', ierror)
    call MPI_Comm_get_name(MPI_COMM_SELF, name, length, ierror)
    CHECK(name == 'alone' .and. length == 5)
    call MPI_Comm_set_name(MPI_COMM_SELF, repeat('x', 300), ierror)
    call MPI_Comm_get_name(MPI_COMM_SELF, name, length, ierror)
    CHECK(length == len_trim(name))
    call MPI_Info_create(info, ierror)
    call MPI_Info_set(info, '  key ', ' value  ', ierror)
    call MPI_Info_get(info, 'key', len(value), value, found, ierror)
    CHECK(found .and. value == 'value')
    call MPI_Info_get(info, 'other', len(value), value, found, ierror)
    CHECK(.not. found)
    call MPI_Info_free(info, ierror)
  end subroutine

  subroutine note_deletion(comm, key, value, state, code)
    HANDLE(MPI_Comm) :: comm
    integer :: key, code
    integer(MPI_ADDRESS_KIND) :: value, state
    if (comm /= MPI_COMM_WORLD .and. key /= MPI_KEYVAL_INVALID) deleted = deleted + value + state
    code = MPI_SUCCESS
  end subroutine

  subroutine attributes()
    integer(MPI_ADDRESS_KIND), parameter :: big = 2_MPI_ADDRESS_KIND**40, state = 3
    integer(MPI_ADDRESS_KIND) :: value
    integer :: key
    logical :: found
    HANDLE(MPI_Comm) :: first, second
    call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_IO, value, found, ierror)
    CHECK(found .and. value == MPI_ANY_SOURCE)
    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, note_deletion, key, state, ierror)
    call MPI_Comm_dup(MPI_COMM_WORLD, first, ierror)
    call MPI_Comm_set_attr(first, key, big, ierror)
    call MPI_Comm_dup(first, second, ierror)
    call MPI_Comm_free(first, ierror)
    call MPI_Comm_get_attr(second, key, value, found, ierror)
    call MPI_Comm_free(second, ierror)
    CHECK(found .and. value == big .and. deleted == 2 * (big + state))
  end subroutine

  subroutine remember(comm, code)
    HANDLE(MPI_Comm) :: comm
    integer :: code, ignored
    if (comm == MPI_COMM_WORLD) call MPI_Error_class(code, handled, ignored)
  end subroutine

  subroutine errors()
    HANDLE(MPI_Errhandler) :: handler
    integer :: code, class, values(1)
    call MPI_Comm_create_errhandler(remember, handler, ierror)
    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler, ierror)
    call MPI_Bcast(values, 1, MPI_INTEGER, ranks, MPI_COMM_WORLD, code)
    call MPI_Error_class(code, class, ierror)
    CHECK(class == MPI_ERR_ROOT .and. handled == MPI_ERR_ROOT)
  end subroutine

end module

program main
  use tour
  implicit none
  integer :: level
  double precision :: start
  call MPI_Init_thread(MPI_THREAD_FUNNELED, level, ierror)
  start = MPI_Wtime()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierror)
  call messages()
  call collectives()
  call nonblocking_sections()
  call unusable_sections()
  call strings()
  call attributes()
  call errors()
#ifndef MPIF_H
  call MPI_Sizeof(start, level, ierror)
  CHECK(level == 8)
#endif
  CHECK(MPI_Wtime() >= start)
  if (rank == 0) print '(a, i0, a)', 'toured on ', ranks, ' ranks'
  call MPI_Finalize(ierror)
end program
