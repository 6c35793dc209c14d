// What a rank and its daemon say to each other. An image holds the library that wrote it, so a restored rank may be
// older than its daemon: a released message never changes, except by gaining members at its end, and new messages go
// at the end of the two variants.
//
// The daemon listens on an abstract SOCK_STREAM socket and admits only its own user. It names the socket and the rank
// in the environment; a restored rank gets the socket's name from the restorer. The process that calls MPI_Init
// connects, so it may be a descendant of the one that the daemon started.
//
//   start, restart   Hello > Attach > Attached > (all attached) Resume
//   checkpoint       Quiesce > Quiet > (all quiet) Save > Saved > (all saved) Resume; Written > (all written) Outcome
//   other library    Quiesce > Quiet > (all quiet) Detach > Detached > (all detached) Attach > Attached > Resume
//   end              Finalizing > (all finalizing) Finalized
//
// Under local recovery (Attach::logging) a checkpoint may also concern one group alone, while the others run, and:
//
//   recovery         survivors: Quiesce{recovering} > Quiet > (all quiet) Detach > Detached
//                    the lost group: restored from its own newest images > Hello
//                    (all detached or restored) Attach, with `replay` for the restored > Attached > Resume; Replayed
//
// Resume may come in place of Save or Detach, which calls the checkpoint off. A job that stops at a checkpoint is sent
// no Resume, and is killed after the commit. A rank whose connection closes ends at once.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "base/fields.h"

namespace belay::control {

inline constexpr std::uint32_t kRankProtocol = 1;
inline constexpr const char* kSocketVariable = "BELAY_SOCKET";  // the abstract name, without its leading NUL
inline constexpr const char* kRankVariable = "BELAY_RANK";
inline constexpr const char* kShieldVariable = "BELAY_SHIELD_SIGTERM";  // if set, the launcher alone acts on SIGTERM
inline constexpr const char* kSizeVariable = "BELAY_SIZE";
inline constexpr const char* kKeeperName = "belay-keeper";  // of the process that adopts what ranks leave running

// From the rank. An `error` is empty on success, and else a cause and a next step, without the rank or the host.

struct Hello {
  std::uint32_t protocol = kRankProtocol;
  int rank = 0;
  bool restored = false;
  std::uint64_t events = 0;  // how many events the rank had made when it was saved
  std::uint64_t layout = 0;  // the address of its debug::Layout
  std::string fingerprint;   // of its build; ranks that differ in it cannot talk to each other
  BELAY_FIELDS(protocol, rank, restored, events, layout, fingerprint)
};

struct Attached {
  std::string error;
  std::string library;  // the backend's name and version, as "MPICH 4.0.2"; empty without one
  BELAY_FIELDS(error, library)
};

// The application's threads are parked, so it writes no more output, and all that this rank sent has arrived.
struct Quiet {
  std::string error;
  BELAY_FIELDS(error)
};

// The state is frozen and the rank may go on; the image may still be being written.
struct Saved {
  std::string error;
  std::vector<std::vector<int>> together;  // sets of ranks, which may overlap, that share memory and so need one host
  std::uint64_t events = 0;  // once the image is committed, the rank's events before this one are never needed
  BELAY_FIELDS(error, together, events)
};

// The image is whole and synced. Follows every Saved that has no error.
struct Written {
  std::string error;
  std::uint64_t bytes = 0;
  BELAY_FIELDS(error, bytes)
};

struct Detached {
  BELAY_FIELDS()
};

// The rank has entered MPI_Finalize. It can still be checkpointed, and says this again after a restore. A rank that
// said Hello and exits without having said this has failed the job, as under mpiexec.
struct Finalizing {
  BELAY_FIELDS()
};

// MPI_Abort, or a fatal MPI error. The job ends with that status and is never recovered.
struct Abort {
  int status = 1;
  std::string reason;  // a whole line, which names the rank
  BELAY_FIELDS(status, reason)
};

// The backend exited or crashed inside this rank, often because a peer died.
struct BackendLost {
  std::string reason;
  BELAY_FIELDS(reason)
};

// The first and only message on a connection of its own. The answer is SharedMemory. Ranks that ask for the same key
// get the same zeroed memfd; the daemon lets go of it when `takers` have had it, or when the ranks are replaced.
struct ShareMemory {
  std::string key;
  std::uint64_t bytes = 0;
  int takers = 0;
  BELAY_FIELDS(key, bytes, takers)
};

// The program has called exit() and has not finalised MPI, though a later exit handler still may.
struct Exiting {
  int status = 0;
  BELAY_FIELDS(status)
};

// The event board wants collecting: a ring is filling, or there are events for the logger on another host.
struct EventsWaiting {
  BELAY_FIELDS()
};

// The sender log is half full. Sends stall when it is full, until some receiver commits a checkpoint or RelieveLog
// comes; this is not said again before then.
struct LogPressure {
  int receiver = 0;     // whose checkpoint would free the most
  bool mutual = false;  // other ranks' logs are filling too, so that a checkpoint of all groups would do more
  BELAY_FIELDS(receiver, mutual)
};

// How a replay is going. `reason` completes a sentence that starts with "rank N cannot be replayed: ".
struct Replay {
  enum State : int {
    kDone,          // it has repeated all that other ranks had from it
    kStalled,       // it has waited for seconds; if every replaying rank has, the replay has failed
    kMoving,        // it is stalled no longer
    kDiverged,      // the job must go back to its anchor now; a rank that is not replaying may find this too
    kUnrepeatable,  // from now on the job must go back to its anchor at any failure; said again after a restore
  };
  int state = kDone;
  std::string reason;
  BELAY_FIELDS(state, reason)
};

enum DebugEvent : unsigned { kOnRequest = 0, kOnCrash = 1, kOnError = 2, kOnAbort = 4, kOnHang = 8 };

// The rank is about to stop itself, and waits for a debugger until it gets SIGCONT.
struct Held {
  DebugEvent event = kOnRequest;
  std::string reason;  // a whole line, which names the rank
  bool all = false;    // the other ranks should stop too
  BELAY_FIELDS(event, reason, all)
};

// To the rank.

// The MPI library that the rank boots as a guest. A PMI-1 socket, if it needs one, travels with the Attach.
struct Backend {
  std::string library;                   // its path; empty for none
  std::string stub;                      // the guest's main program
  std::vector<std::string> environment;  // whole, as NAME=VALUE
  std::string litter_folder;             // where to leave links to the shared-memory files that it creates
  bool switch_by_system_call = false;    // a restored rank knows only what its first kernel allowed
  BELAY_FIELDS(library, stub, environment, litter_folder, switch_by_system_call)
};

struct Logging {
  std::vector<int> groups;      // for each rank of the job; empty without local recovery. The same in every Attach.
  std::uint64_t log_limit = 0;  // 0 for one that follows the rank's memory
  std::string board;            // the ShareMemory key of this attachment's EventBoard, which the daemon has made
  int slot = 0;                 // this rank's place on it
  bool has_logger = false;      // whether events must reach another host
  // For a rank that was restored while others went on: its Events from Hello::events on, and its count of misses.
  bool replay = false;
  std::string events;
  std::uint64_t misses = 0;
  BELAY_FIELDS(groups, log_limit, board, slot, has_logger, replay, events, misses)
};

struct Attach {
  std::uint32_t epoch = 0;    // differs between any two attachments in the life of a job, restarts included
  std::vector<int> hosts;     // for each rank of the job, the number of its host
  bool shared_memory = true;  // whether ranks of one host use the built-in transport
  Backend backend;
  bool crowded = false;  // this host has more ranks than cores for them
  int program = 0;       // MPI_APPNUM
  std::string folder;    // the job's folder, absolute; it may not exist before the first checkpoint
  Logging logging;
  bool any_crowded = false;         // some host has; the same for all ranks
  unsigned debug_on = 0;            // DebugEvents
  bool debuggable = false;          // as after AdmitDebuggers
  std::vector<std::string> loader;  // for each variable that has a rank load a library of Belay's, NAME=LIBRARY
  BELAY_FIELDS(epoch, hosts, shared_memory, backend, crowded, program, folder, logging, any_crowded, debug_on,
               debuggable, loader)
};

struct Resume {
  BELAY_FIELDS()
};

struct Quiesce {
  bool recovering = false;  // a rank has died: give up the backend, and let the threads compute. Detach must follow.
  bool whole_job = false;   // all ranks get this, not only one group
  BELAY_FIELDS(recovering, whole_job)
};

struct Save {
  std::uint64_t checkpoint = 0;
  std::string image;         // the folder for this rank's image; its parent exists
  std::string base;          // this rank's newest committed image, of which unchanged chunks are kept; or empty
  std::string objects;       // the job-wide folder of programs and libraries
  bool stopping = false;     // no Resume will follow, so a clone gains nothing
  std::string checkpointer;  // a program that saves the rank in place of the built-in one; the rank is then detached
  bool transient = false;    // it is of no use once this host has gone down, so nothing need be synced
  BELAY_FIELDS(checkpoint, image, base, objects, stopping, checkpointer, transient)
};

// Ends every checkpoint for which a Save was sent.
struct Outcome {
  std::uint64_t checkpoint = 0;
  bool committed = false;
  bool whole_job = true;  // else it is no anchor, and may have been of this rank's group alone
  BELAY_FIELDS(checkpoint, committed, whole_job)
};

struct Detach {
  BELAY_FIELDS()
};

struct Finalized {
  BELAY_FIELDS()
};

// No checkpoint will answer the rank's LogPressure, so its log may grow past the limit.
struct RelieveLog {
  BELAY_FIELDS()
};

// A debugger that is not the daemon's descendant is about to attach.
struct AdmitDebuggers {
  BELAY_FIELDS()
};

// The memfd travels with it.
struct SharedMemory {
  std::string error;
  BELAY_FIELDS(error)
};

using FromRank = std::variant<Hello, Attached, Quiet, Saved, Written, Detached, Finalizing, Abort, BackendLost,
                              ShareMemory, Exiting, EventsWaiting, LogPressure, Replay, Held>;
using ToRank =
    std::variant<Attach, Resume, Quiesce, Save, Outcome, Detach, Finalized, SharedMemory, RelieveLog, AdmitDebuggers>;

}  // namespace belay::control
