// The one reader of a rank's queues, waits and handles. It serves `belay why`, the debuggers' plug-in and gdb's
// printers. It only fetches bytes, and runs no code in the rank.
//
// The rank may be running meanwhile, so nothing that is fetched is trusted: every walk is bounded, and what makes no
// sense is a Failure.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "debug/rank_state.h"

namespace belay::debug {

// Returns whether all the bytes could be read.
using Fetch = std::function<bool(Address from, void* to, std::size_t bytes)>;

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
  Address current_call();

  void append_list(Address head, std::vector<Address>& links);
  std::vector<Address> list(Address head);
  std::vector<Address> table(Address endpoint, Layout::Table place);
  Address object(int handle);
  Communicator communicator(Address comm, int handle);
  Message operation(Address link);
  void read_communicators(RankState& state);
  void read_sends(Address endpoint, RankState& state);
  void read_receives(Address endpoint, RankState& state);
  void read_unexpected(Address endpoint, RankState& state);

  Fetch fetch_;
  Layout layout_{};
  std::map<Address, std::string> pages_;
  std::size_t most_ = 0;
};

}  // namespace belay::debug
