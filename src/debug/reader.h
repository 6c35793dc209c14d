// The one reader of a rank's queues, waits and handles. It serves `belay why`, the debuggers' plug-in and gdb's
// printers. It only fetches bytes, and runs no code in the rank.
//
// The rank may be running meanwhile, so nothing that is fetched is trusted: every walk is bounded, and what makes no
// sense is a Failure.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>

#include "debug/rank_state.h"

namespace belay::debug {

// Returns whether all the bytes could be read.
using Fetch = std::function<bool(Address from, void* to, std::size_t bytes)>;

struct Topology {
  TopologyKind kind{};
  std::vector<int> dims, periods, index, edges;
};

struct Attribute {
  int keyval = 0;
  Address value = 0;
};

class Reader {
 public:
  Reader(Fetch fetch, Address layout);

  // Gives up on a queue that is longer than `most`.
  RankState state(std::size_t most);
  std::vector<Wait> waits();
  std::optional<ObjectKind> kind_of(int handle);
  // These take a handle that is known to be of the right kind.
  Communicator communicator(int handle) { return communicator(object(handle), handle); }
  std::vector<int> local_group(int comm);
  std::optional<Topology> topology(int comm);
  std::vector<Attribute> attributes(int comm);
  Address handler_function(int handler) { return get<Address>(object(handler) + layout_.handler_function); }
  // One line on the object that a handle of the standard ABI names; empty if it names none.
  std::string describe(int handle);

 private:
  void copy(Address from, void* to, std::size_t bytes);
  template <class T>
  T get(Address from) {
    T value;
    copy(from, &value, sizeof value);
    return value;
  }
  std::string text(Address characters);
  std::string label(Address string) { return text(get<Address>(string)); }
  std::vector<int> integers(Address vector);
  Address current_call();
  std::vector<WaitRecord> wait_records();

  void append_list(Address head, std::vector<Address>& links);
  std::vector<Address> list(Address head);
  std::vector<Address> table(Address endpoint, Layout::Table place);
  Address object(int handle);
  Communicator communicator(Address comm, int handle);
  Message operation(Address link, Offset in_request);
  std::optional<AwaitedRecord> read_awaited(const RankState& state);
  void read_frame_counts(RankState& state);
  void read_communicators(RankState& state);
  void read_sends(Address endpoint, RankState& state);
  void read_receives(Address endpoint, RankState& state);
  void read_unexpected(Address endpoint, RankState& state);

  Fetch fetch_;
  Layout layout_{};
  std::map<Address, std::string> pages_;
  std::size_t most_ = 0;
  std::set<Address> awaited_;  // active requests whose operation has not been found yet
};

}  // namespace belay::debug
