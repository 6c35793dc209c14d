#include <elf.h>
#include <malloc.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/wait.h>

#include "case.h"

enum { kPage = 4096 };

static int descend(int depth) {
  volatile char frame[kPage] = {1};
  return depth ? descend(depth - 1) + frame[0] : 0;
}

CASE(heap_and_stack_grow) {
  char* early[64];
  for (int i = 0; i < 64; ++i) early[i] = memset(malloc(60000), i, 60000);
  await_restore();
  for (int i = 64; i--;) {
    CHECK(early[i][59999] == i);
    free(early[i]);
  }
  malloc_trim(0);
  const char* before = sbrk(0);
  for (int i = 0; i < 1000; ++i) early[0] = memset(malloc(60000), 1, 60000);
  CHECK((char*)sbrk(0) > before || access("walled", F_OK) == 0);
  CHECK(descend(1500) == 1500);
}

// Gaps of every size from a page up.
CASE(scattered_pages_of_sparse_memory) {
  const size_t vast = (size_t)32 << 30;
  char* sparse = map(vast, MAP_PRIVATE | MAP_NORESERVE, -1);
  for (size_t at = kPage; at < vast; at *= 2) sparse[at - 1] = sparse[at] = sparse[at + at / 2] = 7;
  sparse[vast - 1] = 7;
  await_restore();
  for (size_t at = kPage; at < vast; at *= 2) CHECK(sparse[at - 1] == 7 && sparse[at] == 7 && sparse[at + at / 2] == 7);
  CHECK(sparse[vast - 1] == 7);
}

CASE(protected_and_advised_memory) {
  char* hidden = map(kPage, MAP_PRIVATE, -1);
  char* unforked = map(kPage, MAP_PRIVATE, -1);
  char* wiped = map(kPage, MAP_PRIVATE, -1);
  const size_t vast = (size_t)32 << 30;
  char* sparse = map(vast, MAP_PRIVATE | MAP_NORESERVE, -1);
  *hidden = *unforked = *wiped = sparse[vast / 2] = 7;
  CHECK(!mprotect(hidden, kPage, PROT_NONE) && !madvise(unforked, kPage, MADV_DONTFORK));
  CHECK(!madvise(wiped, kPage, MADV_WIPEONFORK));
  await_restore();
  CHECK(access(hidden, F_OK) < 0 && errno == EFAULT);
  CHECK(!mprotect(hidden, kPage, PROT_READ) && *hidden == 7 && *unforked == 7 && *wiped == 7 && sparse[vast / 2] == 7);
  if (fork() == 0) _exit(*wiped == 0 && msync(unforked, kPage, MS_ASYNC) < 0 ? 5 : 1);
  int status = 0;
  CHECK(wait(&status) > 0 && WEXITSTATUS(status) == 5);
}

CASE(many_mappings) {
  enum { kCount = 12000 };
  char* pages = map((size_t)kCount * kPage, MAP_PRIVATE, -1);
  for (long i = 0; i < kCount; i += 2) {
    if (i % 16 == 0) *(long*)(pages + i * kPage) = i;
    CHECK(!mprotect(pages + i * kPage, kPage, PROT_READ));
  }
  await_restore();
  for (long i = 0; i < kCount; i += 16) CHECK(*(long*)(pages + i * kPage) == i);
}

CASE(mapped_files) {
  int fds[3];
  char* views[3];
  const char* names[] = {"private", "shared", "removed"};
  for (int i = 0; i < 3; ++i) {
    put(fds[i] = open(names[i], O_RDWR | O_CREAT, 0600), "0123456789");
    views[i] = map(3 * (size_t)kPage, i == 1 ? MAP_SHARED : MAP_PRIVATE, fds[i]);  // past the end of the file
    close(fds[i]);
  }
  memset(views[0], 0, 10);
  views[1][0] = 'x';
  unlink("removed");
  await_restore();
  CHECK(views[0][5] == 0 && views[1][0] == 'x' && views[2][5] == '5');
  views[1][1] = 'y';
  CHECK(reads(open("shared", O_RDONLY), "xy23456789") && reads(open("private", O_RDONLY), "0123456789"));
}

CASE(shared_memory) {
  char* anonymous = map(kPage, MAP_SHARED, -1);
  const int fd = memfd_create("twice", 0);
  CHECK(!ftruncate(fd, 100));
  char* first = map(kPage, MAP_SHARED, fd);
  char* second = map(kPage, MAP_SHARED, fd);
  *anonymous = *first = 'a';
  CHECK(*second == 'a');
  await_restore();
  first[1] = 'b';
  CHECK(*anonymous == 'a' && second[1] == 'b' && reads(fd, "ab") && lseek(fd, 0, SEEK_END) == 100);
  if (fork() == 0) _exit(*anonymous = 0);
  CHECK(wait(NULL) > 0 && *anonymous == 0);
}

// Every round changes one page in twenty, and waits.
CASE(rounds_of_changes) {
  enum { kPages = 12 << 10, kWords = kPage / 8 };
  unsigned long* words = (unsigned long*)map((size_t)kPages * kPage, MAP_PRIVATE, -1);
  unsigned long random = 1, sum = 0;
  for (int stride = 1, round = 0; access("last", F_OK) != 0; stride = access("all", F_OK) ? 20 : 1, ++round) {
    for (long page = round % stride; page < kPages; page += stride) {
      for (unsigned long* word = words + page * kWords; word < words + (page + 1) * kWords; ++word) {
        random = random * 6364136223846793005UL + 1442695040888963407UL;
        sum += random - *word;
        *word = random;
      }
    }
    await_restore();
    unlink("go");
  }
  for (long i = 0; i < (long)kPages * kWords; ++i) sum -= words[i];
  CHECK(sum == 0);
}

// To the restorer, a vdso with other bytes is another kernel's.
CASE(vdso_of_another_kernel) {
  const int memory = open("/proc/self/mem", O_WRONLY);
  const int changed = pwrite(memory, "x", 1, (off_t)getauxval(AT_SYSINFO_EHDR) + EI_PAD) == 1;
  CHECK(changed || errno == EIO);  // some kernels let nobody write there
  close(memory);
  const time_t before = time(NULL);
  await_restore();
  CHECK(time(NULL) >= before && seconds(CLOCK_REALTIME) >= (double)before && sched_getcpu() >= 0);
}
