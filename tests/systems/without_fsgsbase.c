// For LD_PRELOAD: with NO_FSGSBASE set, programs hear that the kernel forbids those instructions, as Linux before 5.9
// does. A restored process keeps its old environment, just as it keeps the answer of its first kernel.
#define _GNU_SOURCE
#include <asm/hwcap2.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/auxv.h>

unsigned long getauxval(unsigned long key) {
  unsigned long (*real)(unsigned long) = dlsym(RTLD_NEXT, "getauxval");
  return key == AT_HWCAP2 && getenv("NO_FSGSBASE") ? real(key) & ~HWCAP2_FSGSBASE : real(key);
}
