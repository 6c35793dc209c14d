// bypass WAY [WORD...]: for eight steps, changes files in one way that does not go through libc's usual functions.
#define _GNU_SOURCE
#include <aio.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <mpi.h>
#include <spawn.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "files/steps.h"

// Far from the blocks by which a restart recognises a file.
enum { kTableBytes = 1 << 20, kSlot = 20000 };

static int table;
static int step;
static long sum;
static char** words;

static void by_syscall(void) {
  CHECK(syscall(SYS_pwrite64, table, &sum, sizeof sum, kSlot) == sizeof sum);
  const long fd = syscall(SYS_openat, AT_FDCWD, "log", O_WRONLY | O_CREAT | O_APPEND, 0644);
  CHECK(syscall(SYS_write, fd, &sum, sizeof sum) == sizeof sum && syscall(SYS_close, fd) == 0);
  char folder[32];
  snprintf(folder, sizeof folder, "sum.%ld", sum);
  CHECK(syscall(SYS_mkdirat, AT_FDCWD, folder, 0755) == 0);
}

static void by_lio_listio(void) {
  struct aiocb request = {
      .aio_fildes = table, .aio_lio_opcode = LIO_WRITE, .aio_buf = &sum, .aio_nbytes = sizeof sum, .aio_offset = kSlot};
  CHECK(lio_listio(LIO_WAIT, (struct aiocb*[]){&request}, 1, NULL) == 0);
}

static void by_io_submit(void) {
  aio_context_t context = 0;
  struct iocb request = {.aio_lio_opcode = IOCB_CMD_PWRITE,
                         .aio_fildes = table,
                         .aio_buf = (uintptr_t)&sum,
                         .aio_nbytes = sizeof sum,
                         .aio_offset = kSlot};
  struct io_event done;
  CHECK(syscall(SYS_io_setup, 1, &context) == 0 && syscall(SYS_io_submit, context, 1, (struct iocb*[]){&request}) == 1);
  CHECK(syscall(SYS_io_getevents, context, 1, 1, &done, NULL) == 1 && syscall(SYS_io_destroy, context) == 0);
}

static void by_io_uring(void) {
  struct io_uring_params layout = {0};
  const int ring = (int)syscall(SYS_io_uring_setup, 1, &layout);
  CHECK(ring >= 0);
  char* queue = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
  struct io_uring_sqe* request = mmap(NULL, sizeof *request, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
  *request = (struct io_uring_sqe){
      .opcode = IORING_OP_WRITE, .fd = table, .addr = (uintptr_t)&sum, .len = sizeof sum, .off = kSlot};
  ++*(unsigned*)(queue + layout.sq_off.tail);
  CHECK(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
  CHECK(munmap(queue, 4096) == 0 && munmap(request, sizeof *request) == 0 && close(ring) == 0);
}

// As a compiler at run time would.
static long generated_pwrite(int fd) {
  static const unsigned char kCode[] = {0x49, 0x89, 0xca, 0xb8, SYS_pwrite64, 0, 0, 0, 0x0f, 0x05, 0xc3};
  void* code = mmap(NULL, sizeof kCode, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(code != MAP_FAILED);
  long (*call)(long, const void*, size_t, off_t) = NULL;
  *(void**)&call = memcpy(code, kCode, sizeof kCode);
  return call(fd, &sum, sizeof sum, kSlot);
}

static void by_generated_code(void) { CHECK(generated_pwrite(table) == sizeof sum); }

static void by_generated_code_after_opening(void) {
  if (sum == 1) CHECK(link("table", "reopened") == 0 && unlink("table") == 0 && close(table) == 0);
  const int fd = open("reopened", O_RDWR);
  CHECK(generated_pwrite(fd) == sizeof sum && close(fd) == 0);
}

// words: a library, its function of a descriptor, a number and an offset, and perhaps the first step that loads it.
static void by_library(void) {
  if (words[2] != NULL && step < atoi(words[2])) return;
  void (*write_sum)(int, long, off_t) = NULL;
  *(void**)&write_sum = dlsym(dlopen(words[0], RTLD_NOW), words[1]);
  CHECK(write_sum != NULL);
  write_sum(table, sum, kSlot);
}

static void by_shell(void) { CHECK(system(words[0]) == 0); }

static void by_shell_without_preload(void) {
  unsetenv("LD_PRELOAD");
  by_shell();
}

// With an empty environment, and the output appended to a file.
static void by_posix_spawn(void) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "output", O_WRONLY | O_CREAT | O_APPEND, 0644);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "errors", O_WRONLY | O_CREAT | O_TRUNC, 0644);
  pid_t child = 0;
  int status = 1;
  CHECK(posix_spawnp(&child, words[0], &actions, NULL, words, (char*[]){NULL}) == 0);
  CHECK(waitpid(child, &status, 0) == child && status == 0);
  posix_spawn_file_actions_destroy(&actions);
}

static const struct {
  const char* name;
  void (*write)(void);
} kWays[] = {{"syscall", by_syscall},
             {"lio_listio", by_lio_listio},
             {"io_submit", by_io_submit},
             {"io_uring", by_io_uring},
             {"generated", by_generated_code},
             {"generated-reopened", by_generated_code_after_opening},
             {"library", by_library},
             {"shell", by_shell},
             {"unsetenv", by_shell_without_preload},
             {"posix_spawn", by_posix_spawn}};

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  words = argv + 2;
  table = open("table", O_RDWR | O_CREAT, 0644);
  CHECK(table >= 0 && ftruncate(table, kTableBytes) == 0);
  for (step = 0; step < 8; ++step) {
    if (pread(table, &sum, sizeof sum, kSlot) < 0) sum = step;
    sum += step + 1;
    for (size_t i = 0; i < sizeof kWays / sizeof *kWays; ++i) {
      if (strcmp(argv[1], kWays[i].name) == 0) kWays[i].write();
    }
    end_step(step);
  }
  MPI_Finalize();
}
