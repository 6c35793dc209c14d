// Recycles the memory of one type, so that the message path allocates only while it warms up.
#pragma once

#include <cstddef>
#include <new>

namespace belay {

// Derive a final class T from Pooled<T>. Not thread-safe: in a rank, only code that holds the gate may use it.
template <class T>
class Pooled {
 public:
  static void* operator new(std::size_t bytes) {
    if (!spare_) return ::operator new(bytes);
    void* memory = spare_;
    spare_ = spare_->next;
    return memory;
  }
  static void operator delete(void* memory) { spare_ = new (memory) Spare{spare_}; }

 private:
  struct Spare {
    Spare* next;
  };
  static inline Spare* spare_ = nullptr;
};

}  // namespace belay
