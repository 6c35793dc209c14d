// For the programs that scribes.py drives.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

static inline long number_in(const char* path) {
  long number = -1;
  FILE* file = fopen(path, "r");
  if (file != NULL) {
    if (fscanf(file, "%ld", &number) != 1) number = -1;
    fclose(file);
  }
  return number;
}

// Prints the step, and waits while ../limit holds that number.
static inline void end_step(int step) {
  printf("step %d\n", step);
  fflush(stdout);
  while (number_in("../limit") == step) usleep(2000);
}
