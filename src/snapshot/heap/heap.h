// The private heap, behind operator new and exception objects in the rank's library. The application's malloc is no use
// there: a parked thread may hold its lock.
//
// Blocks have a 16-byte header and come in four size classes per doubling. Small ones are cut from slabs and recycled
// through free lists. Large ones are mapped singly, and given back beyond a bounded cache. There is one lock. A signal
// handler may allocate even if it interrupted the heap, and so may the child of a fork.
#pragma once

#include <cstddef>
#include <cstdint>

namespace belay::snapshot::heap {

// Null when memory has run out. `alignment` is a power of two.
void* allocate(std::size_t bytes, std::size_t alignment = 16) noexcept;
void release(void* block) noexcept;

// Whether the calling thread was inside the heap when the signal that it is handling arrived.
bool interrupted() noexcept;

// Gives the pages of free blocks back to the kernel, which keeps them out of an image.
void trim() noexcept;

// Memory apart from the heap, freed all at once. It lets the writer of an image allocate without changing the heap that
// it is saving.
class Scratch {
 public:
  struct Extent {
    Extent* next;
    std::size_t bytes;  // of the mapping that starts with this struct
  };

  Scratch() = default;
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  void* allocate(std::size_t bytes) noexcept;
  const Extent* extents() const { return extents_; }

 private:
  Extent* extents_ = nullptr;
  std::size_t used_ = 0;  // of the first extent
};

// Until it is called with null, all blocks come from `scratch` and release() does nothing. Only while other threads are
// parked. No such block may be released afterwards.
void divert(Scratch* scratch) noexcept;

}  // namespace belay::snapshot::heap
