// Files belong to the state: the runtime's side. See rollback.h.
//
// A roll-back makes the files what the log says they were, whatever they are now, so it may be killed and run again. It
// logs its own changes like a rank, so newer checkpoints stay usable. In the job's folder it uses
//
//   undo/         the log (undo/log.h)
//   taken/N/      what the Nth roll-back took away (undo/taken.h)
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/fields.h"

namespace belay::snapshot::rollback {

struct Settings {
  std::string directory;  // the job's working directory, absolute; if it has moved, the files under it have too
  // Paths that do not roll back, with all under them. * and ? are wildcards. One that is not absolute is taken from
  // `directory`, and if it has no slash it also stands for that name in any folder.
  std::vector<std::string> exclude;
  std::string follower;  // the path of belay-follow
  // The files to which the job's launchers, past and present, have had their output redirected. prepare() adds its own.
  std::set<std::string> launcher_output;
  BELAY_FIELDS(directory, exclude, follower, launcher_output)
};

// On one host, before each checkpoint and before each check_files(). It writes only if something has changed.
void prepare(const std::string& folder, const Settings& settings);

// Every host that will restore a rank takes part. Files on the job folder's file system or on a network's are the
// leader's business; those on a host's own disks are that host's (undo/volumes.h).
struct Request {
  std::string folder;
  std::uint64_t checkpoint = 0;
  std::vector<int> ranks;       // all that go back to the checkpoint, sorted
  std::vector<int> ranks_here;  // those that this host will restore, sorted
  bool leads = true;            // on exactly one host
  bool others_go_on = false;    // `ranks` is not the whole job
  bool force = false;           // leave as they are the files that cannot be put back
};

// A rank that goes on has written a file that would be rolled back, so the whole job must roll back.
class SharedFile : public Failure {
 public:
  using Failure::Failure;
};

// Changes nothing. Throws SharedFile, or a Failure that names the file and the ways to go on.
void check_files(const Request& request);

// Once the old ranks are dead; it must have returned on all hosts before any rank is restored. Checks as above, and
// then returns the lines to report, if any. The files are synced.
std::vector<std::string> roll_back(const Request& request);

// Removes what only checkpoints other than `kept` need. On one host, at any time.
void prune(const std::string& folder, const std::set<std::uint64_t>& kept);

}  // namespace belay::snapshot::rollback
