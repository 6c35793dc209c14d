// scribe STEPS [children]: at every step each rank changes files in every way that a program can, and most changes
// depend on what the files held before. Rank 0 then prints the step, and waits while ../limit holds that number.
#define _GNU_SOURCE
#include <fcntl.h>
#include <mpi.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "files/steps.h"

enum { kSlots = 512 };

static int rank;
static int size;

// The last eight results stay valid.
static char* name(const char* format, ...) {
  static char names[8][128];
  static int next;
  char* made = names[next++ % 8];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(made, sizeof names[0], format, arguments);
  va_end(arguments);
  return made;
}

static void put_line(const char* path, const char* mode, long number) {
  FILE* file = fopen(path, mode);
  CHECK(file != NULL && fprintf(file, "%ld\n", number) > 0 && fclose(file) == 0);
}

static void add_at(int fd, off_t offset, long amount) {
  long value = 0;
  CHECK(pread(fd, &value, sizeof value, offset) >= 0);
  value += amount;
  CHECK(pwrite(fd, &value, sizeof value, offset) == sizeof value);
}

static long* map_file(const char* path) {
  const int fd = open(path, O_RDWR | O_CREAT, 0644);
  CHECK(fd >= 0 && ftruncate(fd, kSlots * sizeof(long)) == 0);
  long* slots = mmap(NULL, kSlots * sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  CHECK(slots != MAP_FAILED && close(fd) == 0);
  return slots;
}

// A trajectory whose header counts its frames.
static void add_frame(FILE* trajectory, int step) {
  int frames = 0;
  rewind(trajectory);
  CHECK(fscanf(trajectory, "%9d", &frames) == 1);
  rewind(trajectory);
  fprintf(trajectory, "%09d\n", frames + 1);
  fseek(trajectory, 0, SEEK_END);
  fprintf(trajectory, "frame %d\n", step);
}

static void change_closed_files(int step) {
  put_line(name("reopened.%d", rank), "a", step);
  put_line(name("counter.%d", rank), "w", number_in(name("counter.%d", rank)) + 2);
  put_line(name("shrinking.%d", rank), "a", 1000000 + step);
  struct stat status;
  CHECK(stat(name("shrinking.%d", rank), &status) == 0);
  if (step % 4 == 3) CHECK(truncate(name("shrinking.%d", rank), status.st_size / 2) == 0);
  long* slots = map_file(name("remapped.%d", rank));
  slots[step % 3] += step;
  munmap(slots, kSlots * sizeof(long));
}

static void change_names(int step) {
  char* draft = name("draft.%d.XXXXXX", rank);
  const int fd = mkstemp(draft);
  CHECK(fd >= 0 && dprintf(fd, "%ld\n", number_in(name("state.%d", rank)) + 3) > 0 && close(fd) == 0);
  if (step > 0) CHECK(rename(name("state.%d", rank), name("state.%d.old", rank)) == 0);
  CHECK(rename(draft, name("state.%d", rank)) == 0);

  CHECK(mkdir(name("new.%d", rank), 0755) == 0);
  put_line(name("new.%d/data", rank), "wx", step);
  CHECK(rename(name("new.%d", rank), name("dump.%d.%d", rank, step)) == 0);
  if (step > 0) CHECK(unlink(name("latest.%d", rank)) == 0);
  CHECK(symlink(name("dump.%d.%d", rank, step), name("latest.%d", rank)) == 0);
  if (step < 2) return;
  CHECK(number_in(name("dump.%d.%d/data", rank, step - 2)) == step - 2);
  CHECK(remove(name("dump.%d.%d/data", rank, step - 2)) == 0 && rmdir(name("dump.%d.%d", rank, step - 2)) == 0);
}

static void change_common_files(MPI_File grid, int step) {
  long value = 0;
  const MPI_Offset offset = (MPI_Offset)sizeof value * ((rank + step) % size);
  MPI_File_read_at_all(grid, offset, &value, 1, MPI_LONG, MPI_STATUS_IGNORE);
  value = value % 1000003 * 3 + rank + 1;
  MPI_File_write_at_all(grid, offset, &value, 1, MPI_LONG, MPI_STATUS_IGNORE);
  MPI_File_sync(grid);
  for (int turn = 0; turn < size; ++turn) {
    if ((rank + step) % size == turn) {
      put_line("common.log", "a", rank);
      put_line("baton.next", "w", number_in("baton") + 5);
      CHECK(rename("baton.next", "baton") == 0);
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const int steps = atoi(argv[1]);
  FILE* log = fopen(name("log.%d", rank), "a");
  FILE* trajectory = fopen(name("trajectory.%d", rank), "w+");
  const int table = open(name("table.%d", rank), O_RDWR | O_CREAT, 0644);
  CHECK(log != NULL && trajectory != NULL && table >= 0);
  fprintf(trajectory, "%09d\n", 0);
  long* slots = map_file(name("mapped.%d", rank));
  MPI_File grid;
  MPI_File_open(MPI_COMM_WORLD, "grid", MPI_MODE_RDWR | MPI_MODE_CREATE, MPI_INFO_NULL, &grid);

  for (int step = 0; step < steps; ++step) {
    fprintf(log, "step %d\n", step);
    if (step % 2 == 0) fflush(log);
    add_frame(trajectory, step);
    add_at(table, step % 3 * 300000, step);
    slots[step % 3] += step;
    change_closed_files(step);
    change_names(step);
    if (argc > 2) {
      CHECK(system(name("f=shell.%d; echo %d >> $f && cp $f $f.new && mv $f.new $f.%d", rank, step, step)) == 0);
    }
    change_common_files(grid, step);
    if (rank == 0) end_step(step);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  MPI_File_close(&grid);
  MPI_Finalize();
}
