// Works on three MPI files in rounds until a file "go" appears, then checks all that they hold.
//
//   grid     grows through a strided view and the individual pointers, by split collective writes
//   log      grows through the shared pointer, in atomic mode
//   tally    is incremented in place, so it is right only if a restart rolls it back
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

enum { kRow = 512 };

static int rank;
static int size;

static void expect(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "rank %d: wrong %s\n", rank, what);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

static MPI_File open_file(const char* name, int interleaved) {
  MPI_File file;
  MPI_Datatype column;
  MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
  MPI_Type_create_resized(MPI_INT, 0, (interleaved ? size : 1) * (MPI_Aint)sizeof(int), &column);
  MPI_Type_commit(&column);
  MPI_File_set_view(file, interleaved ? rank * (MPI_Offset)sizeof(int) : 0, MPI_INT, column, "native", MPI_INFO_NULL);
  MPI_Type_free(&column);
  return file;
}

static void increment(MPI_File tally, int round) {
  int row[kRow] = {0};
  MPI_File_read_at_all(tally, 0, row, kRow, MPI_INT, MPI_STATUS_IGNORE);
  for (int i = 0; i < kRow; ++i) expect(row[i]++ == round, "tally");
  if (round % 2) {
    MPI_File_write_at_all(tally, 0, row, kRow, MPI_INT, MPI_STATUS_IGNORE);
  } else {
    MPI_File_write_at(tally, 0, row, kRow, MPI_INT, MPI_STATUS_IGNORE);
  }
}

static void check(MPI_File grid, MPI_File log, int rounds) {
  MPI_Offset bytes;
  MPI_File_get_size(grid, &bytes);
  expect(bytes == (MPI_Offset)rounds * size * kRow * (MPI_Offset)sizeof(int), "size of the grid");
  MPI_File_seek(grid, 0, MPI_SEEK_SET);
  for (int round = 0; round < rounds; ++round) {
    int row[kRow];
    MPI_File_read_all(grid, row, kRow, MPI_INT, MPI_STATUS_IGNORE);
    for (int i = 0; i < kRow; ++i) expect(row[i] == round * size + rank + i, "grid");
  }
  MPI_File_get_size(log, &bytes);
  expect(bytes == (MPI_Offset)rounds * size * (MPI_Offset)sizeof(int), "size of the log");
  int next = rank;
  for (int i = 0; i < rounds * size; ++i) {
    int entry;
    MPI_File_read_at(log, i, &entry, 1, MPI_INT, MPI_STATUS_IGNORE);
    if (entry == next) next += size;
  }
  expect(next == rounds * size + rank, "log");
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
  MPI_File grid = open_file("grid", 1);
  MPI_File log = open_file("log", 0);
  MPI_File_set_atomicity(log, 1);
  MPI_File tally = open_file("tally", 1);
  int rounds = 0;
  for (int go = 0; !go; ++rounds) {
    int row[kRow];
    for (int i = 0; i < kRow; ++i) row[i] = rounds * size + rank + i;
    MPI_File_write_all_begin(grid, row, kRow, MPI_INT);
    MPI_File_write_shared(log, &row[0], 1, MPI_INT, MPI_STATUS_IGNORE);
    increment(tally, rounds);
    MPI_File_write_all_end(grid, row, MPI_STATUS_IGNORE);
    if (rank == 0) {
      puts("round");
      fflush(stdout);
      usleep(500);
    }
    go = access("go", F_OK) == 0;
    MPI_Allreduce(MPI_IN_PLACE, &go, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
  }
  check(grid, log, rounds);
  MPI_File_close(&grid);
  MPI_File_close(&log);
  MPI_File_close(&tally);
  if (rank == 0) puts("right");
  MPI_Finalize();
  return 0;
}
