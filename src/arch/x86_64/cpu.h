// Single instructions. All are safe in a signal handler, a clone and the restorer.
#pragma once

#include <cstddef>
#include <cstdint>

namespace belay::arch {

inline constexpr std::size_t kPageSize = 4096;
inline constexpr std::size_t kCacheLine = 64;

// The address of the calling thread's control block: unique among live threads, and unchanged by a restore.
inline std::uintptr_t thread_pointer() {
  std::uintptr_t pointer = 0;
  asm volatile("mov %%fs:0,%0" : "=r"(pointer));
  return pointer;
}

// One turn of a spin loop.
inline void relax() { asm volatile("pause" ::: "memory"); }

// Asks for a cache line that is about to be written.
inline void prefetch_for_write(const void* address) { asm volatile("prefetchw (%0)" ::"r"(address)); }

}  // namespace belay::arch
