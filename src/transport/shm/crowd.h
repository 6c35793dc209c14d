// The ranks of a host that has fewer cores than ranks.
//
// A context switch costs as much as ten messages. So each rank says on which core it last waited and whether it has
// anything to do, and a waiting rank keeps its core unless another on that core has. To the kernel, ranks that yield
// look alike, and it is slow to spread them; so they do that themselves, without being bound to a core.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>

#include "arch/cpu.h"
#include "transport/doorbell.h"

namespace belay::transport {

// What each rank shows to the others of its host.
struct Mailbox {
  alignas(2 * arch::kCacheLine) Doorbell doorbell;
  // These seldom change.
  alignas(2 * arch::kCacheLine) std::atomic<std::uint32_t> rings_opened;  // how many of this rank's openers are taken
  std::atomic<int> core;                                                  // plus one
  // What another rank needs to copy from this one's memory, and to be sure whose it is.
  int pid;
  std::uintptr_t token_address;
  std::uint64_t token;
};

class Crowd {
 public:
  Crowd(std::span<Mailbox> everyone, Mailbox& own) : everyone_(everyone), own_(own) {}

  bool in_use() const { return last_yield_ != 0; }
  // For a rank that has just found nothing to do. It must poll again after each call.
  bool core_is_wanted();
  // For a rank that has found something.
  void note_work() {
    if (idle_since_ != 0) [[unlikely]] {
      idle_since_ = 0;
      own_.doorbell.ring();
    }
  }

 private:
  void move_to_emptier_core(int core);

  std::span<Mailbox> everyone_;
  Mailbox& own_;
  std::uint64_t idle_since_ = 0;
  std::uint64_t last_yield_ = 0;
  std::uint64_t last_census_ = 0;
};

}  // namespace belay::transport
