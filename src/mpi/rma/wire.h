// What the ranks of a window say to each other when they do not share its memory.
//
// Each origin writes a stream of records to each target, which serves them in order and stops at one that must wait: a
// lock that is held, an epoch that it has not exposed. So an origin never waits for permission, and a lock, a few puts
// and an unlock are one message. Answers come back as a second stream of bare bytes, in the order of the questions.
// Long data stays out of both, and travels as a message of its own straight between the program's buffers.
//
// On a host the origin may instead copy long data by itself. For that it must know that the target has got as far as
// the present epoch, so it first asks where the window is; the answer holds until the epoch ends.
#pragma once

#include <cstddef>
#include <cstdint>

#include "mpi/core/entry.h"
#include "mpi/rma/fair_lock.h"
#include "mpi/rma/transfer.h"

namespace belay::mpi::rma {

enum class Stream : std::uint8_t { records, answers };

// The tags of long data.
enum class Bulk : std::uint8_t { operand, result };

// Data up to this length is copied into a stream.
inline constexpr std::size_t kInlineBytes = 4096;

struct Record {
  enum class Kind : std::uint8_t {
    transfer,     // followed by a Placement
    lock,         // waits for the lock
    start,        // waits for the target's MPI_Win_post
    locate,       // answered by the address of the target's memory
    acknowledge,  // this and those below wait until earlier long data is through; answered by one byte
    unlock,       // answered by one byte
    complete,
    fence,  // what follows waits until the target has finished the fence
  };

  Kind kind;
  LockType lock = LockType::none;
};

// Followed by the target's datatype, unless that is one run of bytes, then by the operands if they are short.
struct Placement {
  Action action;
  std::uint8_t op;  // handles of predefined objects, or 0
  std::uint16_t element;
  std::uint32_t type_bytes;
  std::intptr_t offset;
  std::uint64_t bytes;

  bool is_long() const { return bytes > kInlineBytes; }
  bool reads() const { return action != Action::put && action != Action::accumulate; }
  bool writes() const { return action != Action::get && op != handle_value(MPI_NO_OP); }
  std::size_t inline_bytes() const {
    if (is_long() || !writes()) return 0;
    return action == Action::compare_and_swap ? 2 * bytes : bytes;
  }
};

}  // namespace belay::mpi::rma
