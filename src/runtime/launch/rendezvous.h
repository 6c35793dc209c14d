// How the `belay launch` processes of one job find each other, when a site's own launcher has started one for each
// rank.
//
// The first becomes the coordinator. It leaves its address and a secret in a file that only the user can read, under a
// name that is the same for all processes of this launch and for no others, and removes it when all have called. The
// others say what the launcher gave them, start their host's daemon if asked, and then wait for the job's status. The
// ranks themselves are the daemons' children, so none holds a descriptor of the launcher's, and recovery works as ever.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/fields.h"
#include "base/foreign_launcher.h"
#include "runtime/launch/system/cpus.h"

namespace belay::launch {

// What the launcher gave one process.
struct Seat {
  int rank = 0;
  std::string host;
  std::vector<std::string> arguments;
  std::string directory;
  std::vector<std::string> environment;  // only where it differs from the first process's
  Cpus cpus;
  BELAY_FIELDS(rank, host, arguments, directory, environment, cpus)
};

struct Meeting {
  ForeignLaunch launch;
  std::string folder;                  // that all hosts share
  std::vector<std::string> arguments;  // of this process's rank
  int timeout_ms = 0;
};

// The first process's view of the others.
class Gathering {
 public:
  // Blocks until all have called, or throws a Failure that names those that have not.
  explicit Gathering(const Meeting& meeting);

  const std::vector<Seat>& seats() const { return seats_; }

  // Has that rank's process start a daemon.
  void start_daemon(int rank, const std::string& ticket);

  // The others exit with this status.
  void dismiss(int status);

 private:
  Cpus cpus_of_host(int rank);

  std::vector<Seat> seats_;
  std::vector<Fd> links_;
  std::map<std::string, std::set<int>> cpus_;  // of each host's ranks together
};

// All that any other process does. Returns the job's status.
int attend(const Meeting& meeting);

}  // namespace belay::launch
