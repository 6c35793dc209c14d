#include "rank/mapping.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "arch/cpu.h"
#include "base/error.h"

namespace belay::rank {
namespace {

std::uintptr_t map_shared(std::uintptr_t address, std::size_t bytes, const Fd& memory) {
  void* mapped = mmap(reinterpret_cast<void*>(address), bytes, PROT_READ | PROT_WRITE,
                      MAP_SHARED | (address != 0 ? MAP_FIXED : 0), memory.get(), 0);
  if (mapped == MAP_FAILED) fail_errno("cannot map {} bytes of shared memory", bytes);
  return reinterpret_cast<std::uintptr_t>(mapped);
}

}  // namespace

Mapping::Mapping(const Fd& memory) {
  struct stat facts {};
  if (fstat(memory.get(), &facts) != 0) fail_errno("cannot examine shared memory");
  const std::size_t bytes = (facts.st_size + arch::kPageSize - 1) & ~(arch::kPageSize - 1);
  range_.begin = map_shared(0, bytes, memory);
  range_.end = range_.begin + bytes;
}

Mapping::~Mapping() {
  if (*this) munmap(data(), range_.size());
}

void Mapping::replace(const Fd& memory) const { map_shared(range_.begin, range_.size(), memory); }

}  // namespace belay::rank
