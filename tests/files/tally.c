// A static program for a rank to start. Every change that it makes depends on what the files held before.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "files/steps.h"

int main(void) {
  const long count = number_in("count") + 2;
  FILE* next = fopen("count.new", "w");
  CHECK(next != NULL && fprintf(next, "%ld\n", count - 1) > 0 && fclose(next) == 0 &&
        rename("count.new", "count") == 0);

  char folder[32];
  snprintf(folder, sizeof folder, "round.%ld", count);
  CHECK(mkdir(folder, 0755) == 0);

  const int fd = open("sums", O_RDWR | O_CREAT, 0644);
  long sum = 0;
  CHECK(fd >= 0 && ftruncate(fd, 1 << 20) == 0 && pread(fd, &sum, sizeof sum, 20000) == sizeof sum);
  sum += count;
  CHECK(lseek(fd, 20000, SEEK_SET) > 0 && write(fd, &sum, sizeof sum) == sizeof sum);
  long* mapped = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 100 * 4096);
  CHECK(mapped != MAP_FAILED);
  *mapped += sum;
  printf("%ld\n", *mapped);
}
