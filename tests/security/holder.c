// holder [FILE | <FILE | =FILE]...: holds each file open for writing, open for reading, or mapped and shared. Once the
// file `go` exists, it writes to them again and ends.
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { kMostFiles = 8, kMappedBytes = 4096 };

static void require(int condition, const char* what) {
  if (condition) return;
  perror(what);
  exit(1);
}

static void map_shared(const char* path) {
  const int file = open(path, O_RDWR | O_CREAT, 0600);
  require(file >= 0 && ftruncate(file, kMappedBytes) == 0, path);
  char* memory = mmap(NULL, kMappedBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  require(memory != MAP_FAILED, path);
  memset(memory, 's', kMappedBytes);
  close(file);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int written[kMostFiles];
  int count = 0;
  for (int i = 1; i < argc && count < kMostFiles; ++i) {
    if (argv[i][0] == '=') {
      map_shared(argv[i] + 1);
    } else if (argv[i][0] == '<') {
      require(open(argv[i] + 1, O_RDONLY) >= 0, argv[i]);
    } else {
      written[count] = open(argv[i], O_WRONLY | O_CREAT, 0600);
      require(write(written[count++], "before\n", 7) == 7, argv[i]);
    }
  }
  MPI_Barrier(MPI_COMM_WORLD);
  puts("ready");
  fflush(stdout);
  while (access("go", F_OK) != 0) usleep(5000);
  for (int i = 0; i < count; ++i) require(write(written[i], "after\n", 6) == 6, "write");
  puts("done");
  return MPI_Finalize();
}
