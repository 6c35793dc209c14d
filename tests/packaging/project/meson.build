project('hello', 'c', 'cpp', 'fortran')

foreach language, names : {'c': ['c', 'c'], 'cpp': ['cxx', 'cpp'], 'fortran': ['fortran', 'f90']}
  mpi = dependency('mpi', language: language, method: 'config-tool')
  executable('in-' + names[0], 'hello.' + names[1], dependencies: mpi)
endforeach
