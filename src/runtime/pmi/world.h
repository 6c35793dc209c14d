// This host's part of one MPI_COMM_WORLD of the backend: what its ranks need to boot the library, and the PMI-1 or
// PMIx server that they talk to while they do. Each epoch that has a backend gets a new World on every host with ranks.
//
// PMI-1 is served in the daemon. PMIx is served by a helper process, so that only jobs which need it load OpenPMIx or
// have a listening port. Files that the library creates are kept in, or noted in, a private folder, which a second
// helper clears if the daemon is killed.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/fd.h"
#include "control/rank_messages.h"
#include "runtime/pmi/library.h"

namespace belay::runtime::pmi {

struct WorldPlan {
  // The same on every host, and never used for another world. Letters and digits, 64 at most. It admits a process to
  // the PMIx server, so it is random and is kept from other users.
  std::string name;
  std::vector<int> hosts;  // for each rank of the job, the number of its host
  int host = 0;            // this one
  Library library;
  std::vector<std::string> environment;  // the job's, as NAME=VALUE, without Belay's preload and stand-ins
  std::string helpers;                   // the folder libexec/belay
};

class World {
 public:
  struct Callbacks {
    // Begins an allgather of one blob per host with ranks; the answer is a later call of gathered(). All hosts make the
    // same number of calls, one at a time. Never called when there is one such host.
    std::function<void(std::string blob)> allgather;
    // The server cannot go on. Must not destroy the World before serve() has returned.
    std::function<void(std::string reason)> failed;
  };

  struct Seat {
    control::Backend backend;
    Fd pmi;  // to travel with the Attach; none under PMIx
  };

  // Returns once ranks can connect. Throws a Failure.
  World(WorldPlan plan, Callbacks callbacks);
  // Ends and reaps the helpers and removes the files. Destroy it once this host's ranks are detached or dead.
  ~World();

  // Once for each rank of this host.
  Seat seat(int rank);

  // Call serve() whenever this is readable. It does not block.
  int descriptor() const;
  void serve();

  // Every host's blob, this one's included, in any order.
  void gathered(const std::vector<std::string>& blobs);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace belay::runtime::pmi
