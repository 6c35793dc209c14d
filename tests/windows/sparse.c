// A large shared window of which little is used. Once a file named "go" exists, checks it and says how much memory it
// has.
#include <mpi.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { kPage = 4096, kPages = 1 << 16, kBytes = kPages * kPage - 100, kStep = 1000 * kPage + 1 };

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0, unit = 0;
  char *own = NULL, *other = NULL;
  MPI_Aint bytes = 0;
  MPI_Win window;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Win_allocate_shared(kBytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &own, &window);
  MPI_Win_shared_query(window, 1 - rank, &bytes, &unit, &other);
  // The rank that saves these pages has never touched them.
  for (long at = 0; at < kBytes; at += kStep) other[at] = 1;
  other[kBytes - 1] = 2;
  MPI_Barrier(MPI_COMM_WORLD);
  puts("ready");
  fflush(stdout);
  while (access("go", F_OK) != 0) usleep(1000);

  static unsigned char present[kPages];
  int pages = 0, right = own[kBytes - 1] == 2 && mincore(own - (size_t)own % kPage, kBytes, present) == 0;
  for (int page = 0; page < kPages; ++page) pages += present[page] & 1;
  for (long at = 0; at < kBytes; at += kStep) right &= own[at] == 1 && own[at + 1] == 0;
  printf("%s, %s\n", right ? "right" : "wrong", pages < kPages * 3 / 4 ? "sparse" : "dense");
  MPI_Win_free(&window);
  MPI_Finalize();
  return 0;
}
