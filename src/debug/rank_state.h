// What one rank is doing, as the reader finds it. Daemons send these to `belay why`, so they only gain members at
// their end.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/fields.h"
#include "debug/layout.h"

namespace belay::debug {

struct Communicator {
  std::uint64_t context = 0;
  int handle = 0;
  std::string name;  // empty unless the program gave one
  int rank = 0;
  int size = 0;
  bool inter = false;
  int collectives = 0;  // how many this rank has begun
  // The ranks of the job that a send or receive can name.
  int peer_count = 0;
  int first = 0;
  int stride = 1;
  std::vector<int> table;
  BELAY_FIELDS(context, handle, name, rank, size, inter, collectives, peer_count, first, stride, table)

  int job_rank(int peer) const { return table.empty() ? first + peer * stride : table.at(peer); }
  std::vector<int> job_ranks() const;
  std::string title() const;
};

// A pending send, a posted receive, or a message that no receive has matched.
struct Message {
  std::uint64_t context = 0;
  int tag = 0;
  int source = 0;     // in the communicator
  int job_peer = -1;  // the other side as a rank of the job; negative for a wildcard, or if it is not known
  std::uint64_t bytes = 0;
  Address buffer = 0;
  bool blocking = false;  // a blocking call waits for it; else it is a request's, or the library's own
  bool moving = false;    // it is matched, or waits for room, and so needs only time
  bool synchronous = false;
  std::uint64_t order = 0;
  bool awaited = false;             // it is one of the requests that the rank's wait was given
  std::uint64_t matched_bytes = 0;  // of the message that a moving receive has matched
  BELAY_FIELDS(context, tag, source, job_peer, bytes, buffer, blocking, moving, synchronous, order, awaited,
               matched_bytes)

  Traffic traffic() const { return static_cast<Traffic>(context & kTrafficMask); }
};

struct Wait {
  std::string call;
  std::int64_t since = 0;  // on the rank's own clock; it changes whenever anything happens
  std::int64_t nanoseconds = 0;
  std::uint64_t looks = 0;
  std::string object;
  Address address = 0;
  bool by_memory = false;
  int rivals = 0;
  BELAY_FIELDS(call, since, nanoseconds, looks, object, address, by_memory, rivals)
};

struct RankState {
  enum class Life : std::uint8_t { kUnreadable, kBeforeInit, kInInit, kJoined, kEnded };

  int rank = 0;
  Life life = Life::kUnreadable;
  std::string error;     // why it is unreadable
  bool stopped = false;  // by a signal or a debugger
  std::string call;      // empty outside MPI
  std::vector<Wait> waits;
  std::vector<Communicator> communicators;
  // Each oldest first. A blocking probe counts as a receive.
  std::vector<Message> sends, receives, unexpected;
  bool whole = false;  // the queues were read to their ends
  // What it takes of the awaited messages to end its wait. Unknown if it waits for requests of other kinds.
  enum class Awaits : std::uint8_t { kUnknown, kAll, kAny };
  Awaits awaits = Awaits::kUnknown;
  std::map<int, std::uint32_t> frames_sent, frames_received;  // over the backend, by peer
  BELAY_FIELDS(rank, life, error, stopped, call, waits, communicators, sends, receives, unexpected, whole, awaits,
               frames_sent, frames_received)

  // Null for one that the program has no handle to: a window's, a file's, or one that it has freed.
  const Communicator* communicator(std::uint64_t context) const;
};

}  // namespace belay::debug
