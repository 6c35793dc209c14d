// A private program inside this process, which can be thrown away at any instant without its cooperation.
//
// The guest has its own ld.so and libc. Their system-call instructions are patched, so that every mapping lands in one
// range of addresses (the arena), every descriptor is recorded, no signal handler is installed, and exit() or abort()
// only marks the guest as lost. Its main thread boots it and then sleeps; from then on any one thread at a time calls
// into it by borrowing that thread's thread pointer.
//
// A process has at most one guest. Nothing here uses the application's malloc, stdio, locks or dlopen, so a guest can
// be booted and discarded while the application's threads are parked.
#pragma once

#include <arch/guest_layout.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "base/fd.h"

namespace belay::guest {

// A mapping is the guest's exactly when it lies here. A fork or a clone of the process inherits none of them.
inline constexpr std::uintptr_t kArenaBegin = arch::kGuestBase;
inline constexpr std::uintptr_t kArenaEnd = arch::kGuestBase + arch::kGuestBytes;

constexpr bool in_arena(std::uintptr_t address) { return address >= kArenaBegin && address < kArenaEnd; }

// The guest's own dynamic linker; see stub/stub.cpp. An image outlives an upgrade of the stub, so this only ever grows.
struct Linker {
  void* (*dlopen)(const char* path, int flags);
  void* (*dlsym)(void* library, const char* name);
  char* (*dlerror)();
};

struct Program {
  std::string stub;                      // the guest's main program
  std::vector<std::string> environment;  // whole, as NAME=VALUE
  std::string litter_folder;             // where to note the shared memory that it creates; may be empty
  Fd gift;                               // a descriptor that becomes the guest's; may be none
  std::string gift_variable;             // the environment variable that tells the guest its number
  bool switch_by_system_call = false;    // as on kernels before 5.9, even where an instruction could do it
};

// Code that runs in the guest has the guest's thread pointer. It may call the guest's functions and memcpy, and must
// not throw, allocate, or touch errno or any other thread-local data.
class Guest {
 public:
  using Main = void (*)(const Linker& linker, void* argument);

  // Starts the program and has its main thread run `main`. Throws a Failure if it cannot be started.
  Guest(Program program, Main main, void* argument);
  // Ends the guest's threads, closes its descriptors and unmaps the arena. No thread may be inside call().
  ~Guest();
  Guest(const Guest&) = delete;
  Guest& operator=(const Guest&) = delete;

  enum class Boot { kDone, kLost, kInterrupted, kTimedOut };
  // Waits until `main` has returned, or `interrupt` (a descriptor, or -1) is readable.
  Boot await_boot(int interrupt, std::chrono::milliseconds patience);

  // Runs `body` in the guest. False if the guest is lost, in which case `body` ran in part or not at all.
  template <class Body>
  static bool call(Body&& body) {
    return enter([](void* erased) { (*static_cast<std::remove_reference_t<Body>*>(erased))(); }, &body);
  }

  // For code in the guest: marks it as lost and leaves it. `reason` must live as long as the guest.
  [[noreturn]] static void give_up(const char* reason);

  // Zeroed pages in the arena, which go with it and so are in no image. Null if memory has run out.
  static std::byte* allocate(std::size_t bytes);

  // Becomes readable, and stays so, once the guest has exited, aborted or crashed. It is one of the guest's own.
  int lost_descriptor() const;
  // What happened, as in "called exit(1)"; empty while all is well.
  std::string why_lost() const;

  // Pulls out the thread that is inside call(), if any, and makes every later call() fail. May run beside call().
  void revoke();

  // For a restored process, where the guest's memory, threads and descriptors are gone, and the numbers of the last
  // two may be in other use. Only the destructor may follow.
  void forget();

 private:
  static bool enter(void (*body)(void*), void* argument);
  void discard();

  bool forgotten_ = false;
};

// While it exists, the guest's threads can neither open nor close a descriptor, nor map or unmap memory, and nobody may
// call the guest. Without a guest its lists are empty. In a restored process it may end before or after forget().
class Freeze {
 public:
  Freeze();
  ~Freeze();
  Freeze(const Freeze&) = delete;
  Freeze& operator=(const Freeze&) = delete;

  // Both ascend. Threads are named by the kernel's present ids.
  const std::vector<int>& descriptors() const { return descriptors_; }
  const std::vector<int>& threads() const { return threads_; }

 private:
  std::vector<int> descriptors_;
  std::vector<int> threads_;
};

}  // namespace belay::guest
