#include "case.h"

static struct {
  const char* name;
  void (*body)(void);
} cases[64];
static int case_count;
static char folder[4096];

void add_case(const char* name, void (*body)(void)) {
  cases[case_count].name = name;
  cases[case_count++].body = body;
}

void check_failed(const char* condition, const char* file, int line) {
  dprintf(2, "%s:%d: %s (errno %d)\n", file, line, condition, errno);
  _exit(1);
}

void await_restore(void) {
  char path[sizeof folder + 8];
  snprintf(path, sizeof path, "%s/ready", folder);
  CHECK(mknod(path, S_IFREG | 0600, 0) == 0);
  snprintf(path, sizeof path, "%s/go", folder);
  while (access(path, F_OK) != 0) usleep(2000);
}

pthread_t start(void* (*body)(void*), void* argument) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, body, argument) == 0);
  return thread;
}

void* join(pthread_t thread) {
  void* result = NULL;
  CHECK(pthread_join(thread, &result) == 0);
  return result;
}

double seconds(clockid_t clock) {
  struct timespec now;
  CHECK(clock_gettime(clock, &now) == 0);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

int reads(int fd, const char* text) {
  char got[256] = "";
  return read(fd, got, strlen(text)) > 0 && strcmp(got, text) == 0;
}

void put(int fd, const char* text) { CHECK(write(fd, text, strlen(text)) == (ssize_t)strlen(text)); }

char* map(size_t bytes, int flags, int fd) {
  char* memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
  CHECK(memory != MAP_FAILED);
  return memory;
}

// Without an argument, lists the cases.
int main(int count, char** words) {
  CHECK(getcwd(folder, sizeof folder));
  for (int i = 0; i < case_count; ++i) {
    if (count == 1) puts(cases[i].name);
    if (count == 1 || strcmp(cases[i].name, words[1]) != 0) continue;
    cases[i].body();
    puts("passed");
  }
  return 0;
}
