! Keeps records in a scratch unit, which is an unlinked file, and buffered output in a named one.
program scratch_unit
  implicit none
  integer :: i, value
  logical :: go
  open (10, status='scratch', form='unformatted')
  open (11, file='result')
  write (11, '(a)') 'before'
  do i = 1, 100000
    write (10) i
  end do
  open (12, file='ready')
  do
    inquire (file='go', exist=go)
    if (go) exit
    call sleep(1)
  end do
  rewind (10)
  do i = 1, 100000
    read (10) value
    if (value /= i) error stop
  end do
  write (11, '(a)') 'after'
  print '(a)', 'passed'
end program
