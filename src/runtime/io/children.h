// The links from the coordinator or a daemon to its children in the tree, and the failure detector on them.
//
// Both ends of a link send kBeatsToLoss heartbeats in a host timeout. A child that hears none for that long freezes its
// ranks, and its parent waits kBeatsOfMargin more before it calls the child lost. So a host that is cut off has stopped
// working before its ranks start elsewhere. One that is frozen cannot see to that, and is fenced (launch/net/fence.h).
#pragma once

#include <map>
#include <vector>

#include "runtime/io/link.h"
#include "runtime/protocol/relay.h"

namespace belay::runtime::io {

inline constexpr int kBeatsToLoss = 10;
inline constexpr int kBeatsOfMargin = 3;
// How long a parent waits for its dismissed children to end.
inline constexpr std::chrono::seconds kFarewell{5};

std::chrono::milliseconds beat_period(const Options& options);

class Children : public Downlinks {
 public:
  struct Events {
    std::function<void(int child, Up message)> message;
    std::function<void(int child, const std::string& cause)> lost;
  };

  Children(Loop& loop, Events events) : loop_(loop), events_(std::move(events)) {}

  void connect(int child, Fd socket);
  // The child is an orphan, and is lost unless it connects soon.
  void expect(int child);
  void beat();
  bool any_connected() const;

  void send(const std::vector<int>& children, const Down& message) override;
  void cut(int child) override;

 private:
  struct Child {
    std::unique_ptr<Link> link;
    std::vector<std::string> backlog;
    bool expected = false;
    int beats_expected = 0;
  };

  void lose(int child, const std::string& cause);

  Loop& loop_;
  Events events_;
  std::map<int, Child> children_;
};

}  // namespace belay::runtime::io
