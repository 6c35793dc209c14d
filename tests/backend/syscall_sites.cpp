// syscall_sites FILE: takes the file as code, and prints the offsets "BEGIN CALL END" of each site that the guest would
// patch, after a line with the numbers of the calls that it diverts.
#include <arch/syscall_patch.h>

#include <cstdio>

#include "base/fd.h"
#include "guest/dispatch.h"

extern "C" bool belay_diverted_calls[512];

int main(int, char** argv) {
  belay::guest::prepare_dispatch();
  for (int number = 0; number < 512; ++number) {
    if (belay_diverted_calls[number]) std::printf("%d ", number);
  }
  std::printf("\n");
  const std::string bytes = belay::read_file(argv[1]);
  const std::span code(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  using belay::arch::next_syscall_site;
  for (auto site = next_syscall_site(code, 0); site; site = next_syscall_site(code, site->end)) {
    std::printf("%zu %zu %zu\n", site->begin, site->call, site->end);
  }
}
