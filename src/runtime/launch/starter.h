// Brings up the tree of daemons, and hands the runtime one connected descriptor for each edge.
//
// The coordinator makes a Starter from the whole tree. Each daemon runs as `belay daemon`, calls join(), and makes a
// Starter from the result. A Starter waits for the children of its process, and starts them: directly on its own host,
// and else by ssh. Under Slurm or Hydra the coordinator starts all daemons with one command, and where a daemon cannot
// ssh to its child the coordinator does that for it. The child still attaches to its parent in the tree, so the tree
// that routing reads never depends on how the launch went.
//
// A descriptor that is handed over is a non-blocking stream socket with nothing of ours left in it. Its peer has proved
// that it knows the job's secret, and a daemon also that it is the same version of Belay. A tree that lies wholly on
// this host opens no port.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/fd.h"
#include "runtime/io/loop.h"
#include "runtime/launch/hosts/tree.h"
#include "runtime/launch/method.h"
#include "runtime/launch/net/contact.h"

namespace belay::launch {

// What a parent hands to each child.
struct Plan {
  Tree tree;  // the child's subtree
  Method method;
  Contact coordinator;
  std::string belay;        // the path of the belay command, which is the same on every host
  std::string directory;    // in which to run the ssh command,
  std::string search_path;  // and the PATH in which to find it
  bool flat = false;        // a hop has failed, so leave all further ones to the coordinator
  bool grouped = false;     // the coordinator starts every daemon, through Slurm or the like
  BELAY_FIELDS(tree, method, coordinator, belay, directory, search_path, flat, grouped)
};

// The plan of a coordinator in this process.
Plan plan_here(Tree tree, Method method);

struct Membership {
  int self = 0;
  Fd parent;
  Plan plan;
  Fd listener;  // where the children will call, if that had to be known early
};

// The first thing that `belay daemon` does. Blocks until the parent has answered, or throws a Failure, which the daemon
// must print on standard error: its parent passes that on. Afterwards standard input is /dev/null, and SIGHUP and
// SIGPIPE are ignored, so that the daemon outlives the ssh that started it.
Membership join();

// For a daemon whose parent is gone: asks the coordinator to adopt it. Blocks for a few seconds at most, and throws a
// Failure if the coordinator is gone too, at once if that was the parent.
Fd rejoin(const Membership& membership);

// Starts the daemon of a host in some other way. It is to run `belay daemon` with `ticket` on standard input.
using StartElsewhere = std::function<void(int daemon, const std::string& ticket)>;

class Starter {
 public:
  // Called from the loop, never from a constructor. They may destroy the Starter.
  struct Events {
    std::function<void(int daemon, Fd link)> child;
    // A daemon did not start. `message` names its host, the cause and the next step. In the coordinator it need not be
    // a child.
    std::function<void(int daemon, const std::string& message)> failed;
    // In the coordinator only: the other end of rejoin().
    std::function<void(int daemon, Fd link)> orphan;
  };

  // Keep it for as long as the daemons run. Throws a Failure if the method cannot be used here.
  Starter(runtime::io::Loop& loop, const Tree& tree, const Method& method, Events events,
          const StartElsewhere& elsewhere = {});
  Starter(runtime::io::Loop& loop, Membership& membership, Events events);

  // Close the children's links first: this gives the processes that it started a moment to end, and then kills them.
  // They also die with this process, except for a daemon on this host, which has its link to watch.
  ~Starter();

  // Of the coordinator. The port is 0 for a job on this host alone.
  const Contact& contact() const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace belay::launch
