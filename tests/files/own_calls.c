// Changes files by system calls of its own. It is built as a library for bypass.c, and as a program.
#include <fcntl.h>
#include <sys/syscall.h>

#include "files/steps.h"

static inline long own_call(long number, long first, long second, long third, long fourth) {
  register long r10 __asm__("r10") = fourth;
  __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third), "r"(r10) : "rcx", "r11", "memory");
  return number;
}

void overwrite_beside_glibc(int table, long sum, off_t offset) {
  CHECK(pwrite(table, &sum, sizeof sum, 40 * offset) == sizeof sum);
  CHECK(own_call(SYS_pwrite64, table, (long)&sum, sizeof sum, offset) == sizeof sum);
}

void append_to_log(int table, long sum, off_t offset) {
  const long fd = own_call(SYS_openat, AT_FDCWD, (long)"log", O_WRONLY | O_CREAT | O_APPEND, 0644);
  sum += table < 0 ? 0 : offset;
  CHECK(own_call(SYS_write, fd, (long)&sum, sizeof sum, 0) == sizeof sum && own_call(SYS_close, fd, 0, 0, 0) == 0);
}

int main(void) { append_to_log(-1, 1, 0); }
