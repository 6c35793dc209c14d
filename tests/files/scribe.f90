! As scribe.c, through Fortran's own input and output.
program scribe
  use mpi
  implicit none
  integer :: error, step, total, limit

  call mpi_init(error)
  open (10, file='log')
  open (11, file='records', access='direct', recl=4)
  write (11, rec=1) 0
  do step = 0, 7
    write (10, *) 'step', step
    flush (10)
    read (11, rec=1) total
    write (11, rec=1) total + step
    flush (11)
    open (12, file='history', position='append')
    write (12, *) total
    close (12)
    open (12, file='last', status='replace', form='unformatted')
    write (12) total
    close (12)
    open (12, file='mark'//achar(48 + step), status='new')
    close (12)
    if (step > 0) then
      open (12, file='mark'//achar(47 + step), status='old')
      close (12, status='delete')
    end if
    print '(a, i0)', 'step ', step
    flush (6)
    do
      open (12, file='../limit', action='read')
      read (12, *) limit
      close (12)
      if (limit /= step) exit
      call sleep(0)
    end do
  end do
  call mpi_finalize(error)
end program scribe
