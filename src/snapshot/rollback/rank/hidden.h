// For interposers. Those of cancellation points have no destructor to run while libc's function does, and are not
// noexcept: the application's unwinder cannot call into this library's private C++ runtime.
#pragma once

#include <dlfcn.h>

#include <atomic>

#include "base/export.h"

namespace belay::snapshot::rollback {

// The definition that an interposer hides. It is looked up when the library is loaded, since the first call may come
// from a signal handler or beside parked threads; or at a call that comes earlier still.
template <auto& kInterposer, class Name>
class Hidden {
 public:
  static decltype(&kInterposer) function() {
    static_cast<void>(&looked_up_early);
    if (address == nullptr) address = dlsym(RTLD_NEXT, Name{}());
    return reinterpret_cast<decltype(&kInterposer)>(address.load(std::memory_order_relaxed));
  }

 private:
  static inline std::atomic<void*> address;
  static inline const bool looked_up_early = function() != nullptr;
};

}  // namespace belay::snapshot::rollback

#define BELAY_HIDDEN(name) belay::snapshot::rollback::Hidden<::name, decltype([] { return #name; })>::function()

// With 64-bit offsets, NAME64 is only another name.
#define BELAY_ALIAS(alias, name) asm(".globl " #alias "\n.set " #alias ", " #name)
