// Allocates and frees a step's buffers, and prints how much of them the heap has kept for the next step.
#include <malloc.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
  MPI_Init(NULL, NULL);
  void* volatile buffers[4];
  for (int i = 0; i < 4; ++i) buffers[i] = malloc(1 << 20);
  for (int i = 0; i < 4; ++i) free(buffers[i]);
  printf("%zu MiB\n", mallinfo2().fordblks >> 20);
  return MPI_Finalize();
}
