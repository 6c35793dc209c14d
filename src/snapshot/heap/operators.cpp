// Takes the place of the static C++ runtime's allocation functions. Its array and nothrow forms call these. With the
// exception allocator replaced, the runtime's emergency pool, which a constructor takes from malloc, is not linked.
#include <cstring>
#include <exception>
#include <new>

#include "snapshot/heap/heap.h"

namespace heap = belay::snapshot::heap;

void* operator new(std::size_t bytes, std::align_val_t alignment) {
  void* block = heap::allocate(bytes, static_cast<std::size_t>(alignment));
  if (!block) throw std::bad_alloc();
  return block;
}
void* operator new(std::size_t bytes) {
  void* block = heap::allocate(bytes);
  if (!block) throw std::bad_alloc();
  return block;
}
void operator delete(void* block) noexcept { heap::release(block); }
void operator delete(void* block, std::size_t) noexcept { heap::release(block); }
void operator delete(void* block, std::align_val_t) noexcept { heap::release(block); }
void operator delete(void* block, std::size_t, std::align_val_t) noexcept { heap::release(block); }

namespace __cxxabiv1 {
namespace {

// The runtime keeps a zeroed record of its own in front of a thrown object. It has 128 bytes in GCC 12.
constexpr std::size_t kExceptionRecord = 256;

char* allocate_record(std::size_t extra) {
  void* block = heap::allocate(kExceptionRecord + extra);
  if (!block) std::terminate();
  return static_cast<char*>(std::memset(block, 0, kExceptionRecord));
}

}  // namespace

extern "C" {
void* __cxa_allocate_exception(std::size_t bytes) noexcept { return allocate_record(bytes) + kExceptionRecord; }
void __cxa_free_exception(void* object) noexcept { heap::release(static_cast<char*>(object) - kExceptionRecord); }
void* __cxa_allocate_dependent_exception() noexcept { return allocate_record(0); }
void __cxa_free_dependent_exception(void* record) noexcept { heap::release(record); }
}

}  // namespace __cxxabiv1
