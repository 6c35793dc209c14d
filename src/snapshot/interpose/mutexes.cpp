// Two kinds of mutex have the kernel read their owner's id, which for a restored thread is not the kernel's own.
#include "snapshot/interpose/mutexes.h"

#include <linux/futex.h>
#include <pthread.h>

#include <arch/context.h>
#include <arch/cpu.h>
#include <atomic>
#include <climits>
#include <cstdint>

#include "base/export.h"
#include "snapshot/identity.h"
#include "snapshot/interpose/ids.h"
#include "snapshot/interpose/next.h"

namespace belay::snapshot {
namespace {

// glibc keeps the values of later keys in memory from malloc.
constexpr pthread_key_t kKeysWithoutMalloc = 32;
constinit pthread_key_t exit_key = kKeysWithoutMalloc;

// When a thread ends, the kernel marks those mutexes on its robust list that bear the kernel's id for it.
bool sign_robust_mutexes() {
  robust_list_head* head = nullptr;
  std::size_t bytes = 0;
  if (arch::syscall(SYS_get_robust_list, 0, &head, &bytes) != 0 || !head) return false;
  const auto known = static_cast<std::uint32_t>(arch::cached_tid(arch::thread_pointer()));
  const std::uint32_t change = known ^ static_cast<std::uint32_t>(real_tid());
  for (robust_list* link = head->list.next; link != &head->list; link = link->next) {
    std::atomic_ref word(*reinterpret_cast<std::uint32_t*>(reinterpret_cast<char*>(link) + head->futex_offset));
    if ((word & FUTEX_TID_MASK) == known) word ^= change;
  }
  return true;
}

// It waits for the last round of destructors, since another may yet unlock a mutex.
void on_thread_exit(void* round) {
  if (reinterpret_cast<std::uintptr_t>(round) < PTHREAD_DESTRUCTOR_ITERATIONS) {
    pthread_setspecific(exit_key, static_cast<char*>(round) + 1);
  } else {
    unparked(sign_robust_mutexes);
  }
}

}  // namespace

void prepare_robust_mutexes() { pthread_key_create(&exit_key, on_thread_exit); }

void watch_robust_mutexes() {
  if (exit_key < kKeysWithoutMalloc) pthread_setspecific(exit_key, reinterpret_cast<void*>(1));
}

// The kernel would look in vain for the owner of a priority-inheriting mutex, so those are made as plain ones. Only
// threads with real-time priorities could tell.
BELAY_EXPORT int pthread_mutexattr_setprotocol(pthread_mutexattr_t* attributes, int protocol) noexcept {
  return BELAY_NEXT(pthread_mutexattr_setprotocol)(attributes,
                                                   protocol == PTHREAD_PRIO_INHERIT ? PTHREAD_PRIO_NONE : protocol);
}

}  // namespace belay::snapshot
