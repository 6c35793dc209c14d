// Leaves and re-enters a thread's stack, and starts threads and processes without libc. The code is in context.S. All
// of it is safe in a signal handler, a clone and the restorer.
#pragma once

#include <asm/prctl.h>
#include <sys/types.h>

#include <arch/syscall.h>
#include <cstdint>
#include <type_traits>

namespace belay::arch {

// The registers that a call preserves lie on the stack, from this address up. What lies below is free.
struct Context {
  std::uintptr_t stack = 0;
};

using Entry = void (*)(void* argument);

extern "C" {
bool belay_call_with_context(Context* context, Entry body, void* argument);
[[noreturn]] void belay_resume_context(const Context* context);
// `entry` must not return.
[[noreturn]] void belay_call_on_stack(std::uintptr_t stack, Entry entry, void* argument);
long belay_clone(unsigned long flags, std::uintptr_t stack, std::uintptr_t thread_pointer, Entry entry, void* argument);
// A system call whose number a signal handler can still find; see signal_frame.h.
long belay_rewindable_syscall(long number, const long (&arguments)[6]);
extern const char belay_rewindable_return[];
}

// Calls `body` and returns false. In a copy of the memory that was made while `body` ran, belay_resume_context() makes
// it return true instead; the frames of `body` are then abandoned.
template <class Body>
bool call_with_context(Context& context, Body body) {
  return belay_call_with_context(
      &context, [](void* erased) { (*static_cast<Body*>(erased))(); }, &body);
}

// The caller's frame must not be one that the stack protector checks on return.
[[gnu::always_inline]] inline void set_thread_pointer(std::uintptr_t pointer) {
  syscall(SYS_arch_prctl, ARCH_SET_FS, pointer);
}

// The size of glibc's struct pthread, as far as its functions on a thread read it.
inline constexpr std::size_t kControlBlockBytes = 2304;

// Where glibc keeps a thread's id. A pthread_t is the thread's pointer.
inline pid_t& cached_tid(std::uintptr_t thread_pointer) { return *reinterpret_cast<pid_t*>(thread_pointer + 0x2d0); }

}  // namespace belay::arch
