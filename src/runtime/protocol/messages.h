// What travels along the tree. All daemons of a job run one version of Belay, so these may change freely.
//
// Everything that the coordinator wants of the ranks is a round: an Order goes down to every daemon, and their Answers
// are merged on the way up, so that the coordinator hears once from each of its own children. What happens unasked
// goes up as a Notice, and what concerns one daemon goes down as a Parcel.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/fields.h"
#include "control/rank_messages.h"
#include "runtime/job.h"
#include "runtime/launch/hosts/placement.h"
#include "runtime/launch/net/contact.h"
#include "runtime/protocol/event_log.h"

namespace belay::runtime {

using Round = std::uint64_t;
using CheckpointId = std::uint64_t;
inline constexpr CheckpointId kNoCheckpoint = 0;

// A set of ranks, sorted. Empty stands for all.
using Ranks = std::vector<int>;
bool includes(const Ranks& ranks, int rank);
Ranks ranks_of(int daemon, const launch::Placement& placement);
// For each rank its host, where those that have ranks are numbered from 0 in the order of their first ranks.
std::vector<int> number_hosts(const launch::Placement& placement);

// Which ranks are restored from which checkpoint. Empty for a job that starts afresh.
using Sources = std::map<CheckpointId, Ranks>;
CheckpointId source_of(const Sources& sources, int rank);

template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

// A daemon answers a task at once, unless its comment says when.
namespace task {

// The first of all.
struct Prepare {
  Job job;
  std::vector<RankSetting> settings;
  std::string name;         // random, and known to no other user
  std::string folder;       // may not exist yet
  std::string folder_mark;  // empty unless it does, and other hosts must see it
  bool stoppable = false;   // SIGTERM means checkpoint and stop
  bool many_hosts = false;
  std::vector<std::pair<std::string, std::string>> moved;  // folders that have moved since the checkpoint
  std::vector<int> groups;                                 // of each rank; empty unless messages are logged
  std::string run;                                         // as in the manifests
  CheckpointId next_checkpoint = 1;
  BELAY_FIELDS(job, settings, name, folder, folder_mark, stoppable, many_hosts, moved, groups, run, next_checkpoint)
};

// Finds, before any harm is done, what would keep the ranks from starting. The answer has the library to use.
struct Check {
  launch::Placement placement;
  std::string mpi;  // empty for none
  Sources sources;
  bool force = false;
  bool starting = true;  // false when the ranks run already, and only the library is new
  std::string folder;    // with `sources`: the job's, which may have moved
  BELAY_FIELDS(placement, mpi, sources, force, starting, folder)
};

// Puts back the files that the ranks have changed. The answer's blobs are lines for the user.
struct RollBack {
  launch::Placement placement;
  Sources sources;
  bool force = false;
  BELAY_FIELDS(placement, sources, force)
};

struct Start {
  launch::Placement placement;
  Sources sources;
  std::uint64_t input_offset = 0;
  EventLogs events;  // of the ranks whose host is lost
  BELAY_FIELDS(placement, sources, input_offset, events)
};

// Answered when the ranks are attached, which for a program without MPI is never.
struct Attach {
  std::uint32_t epoch = 0;
  std::string mpi;
  bool shared_memory = true;
  bool any_crowded = false;
  std::vector<int> replaying;  // the ranks that were restored while others went on, sorted
  BELAY_FIELDS(epoch, mpi, shared_memory, any_crowded, replaying)
};

// Delivers the blobs of the backend's last allgather, and is answered with those of its next.
struct Gather {
  std::vector<std::string> blobs;
  BELAY_FIELDS(blobs)
};

struct Resume {
  BELAY_FIELDS()
};

// Answered when the ranks are quiet, and after all their output.
struct Quiesce {
  bool recovering = false;
  bool whole_job = false;
  BELAY_FIELDS(recovering, whole_job)
};

// Answered when their state is frozen.
struct Save {
  CheckpointId checkpoint = 0;
  std::string folder;  // the job's, which may have moved
  std::string folder_mark;
  bool stopping = false;
  bool anchor = true;  // else only this launcher can use it
  BELAY_FIELDS(checkpoint, folder, folder_mark, stopping, anchor)
};

struct AwaitImages {
  BELAY_FIELDS()
};

// Answered when the images on each host's own disk have been copied to its partner.
struct Mirror {
  CheckpointId checkpoint = 0;
  std::map<int, launch::Address> partners;  // by daemon
  BELAY_FIELDS(checkpoint, partners)
};

// Answered when they are in the job's folder, with their ranks as the keys of `bytes`.
struct Publish {
  CheckpointId checkpoint = 0;
  bool rescue = false;  // partners publish their copies too
  BELAY_FIELDS(checkpoint, rescue)
};

struct Outcome {
  CheckpointId checkpoint = 0;
  bool committed = false;
  BELAY_FIELDS(checkpoint, committed)
};

// Answered when the ranks are detached.
struct Detach {
  BELAY_FIELDS()
};

struct AwaitFinalize {
  BELAY_FIELDS()
};

struct Finalize {
  BELAY_FIELDS()
};

struct AwaitExit {
  BELAY_FIELDS()
};

struct Signal {
  int number = 0;
  BELAY_FIELDS(number)
};

// Answered when nothing is left of the ranks, and after all their output.
struct Kill {
  BELAY_FIELDS()
};

// Answered with the events that each logger holds for these lost daemons.
struct FetchEvents {
  std::vector<int> daemons;
  BELAY_FIELDS(daemons)
};

struct RelieveLog {
  BELAY_FIELDS()
};

// For `belay chaos`: that daemon dies.
struct Perish {
  int daemon = 0;
  BELAY_FIELDS(daemon)
};

// While the coordinator is stopped on purpose, its silence is no failure.
struct Suspend {
  bool suspended = false;
  BELAY_FIELDS(suspended)
};

// A client's question to all daemons. Each answers with any number of blobs.
struct Query {
  std::string topic;
  std::string argument;
  BELAY_FIELDS(topic, argument)
};

// The last of all. Each daemon ends when its children have.
struct Dismiss {
  BELAY_FIELDS()
};

// Takes a daemon out of the tree. See relay.h.
struct Expel {
  int daemon = 0;
  BELAY_FIELDS(daemon)
};

}  // namespace task

using Task =
    std::variant<task::Prepare, task::Check, task::RollBack, task::Start, task::Attach, task::Gather, task::Resume,
                 task::Quiesce, task::Save, task::AwaitImages, task::Mirror, task::Publish, task::Outcome, task::Detach,
                 task::AwaitFinalize, task::Finalize, task::AwaitExit, task::Signal, task::Kill, task::FetchEvents,
                 task::RelieveLog, task::Perish, task::Suspend, task::Query, task::Dismiss, task::Expel>;

struct Order {
  Round round = 0;
  std::vector<Round> open;  // the rounds, perhaps with this one, whose answers the coordinator still wants
  Ranks ranks;
  Task task;
  BELAY_FIELDS(round, open, ranks, task)
};

struct Answer {
  std::string error;     // the first; it names the rank or the host
  bool urgent = false;   // the others may never answer because of it, so it goes up alone
  bool damaged = false;  // it is a fault of the checkpoint, so an older one may do
  bool crowded = false;  // some host has more ranks than CPUs
  std::string library;
  std::map<int, int> pids;             // of ranks; of daemons for Prepare
  std::map<int, std::uint64_t> bytes;  // of each rank's image
  std::vector<std::vector<int>> together;
  std::vector<std::string> blobs;
  std::uint64_t input_offset = 0;  // how much of its standard input the job has read
  int status = 0;                  // the highest exit status
  EventLogs events;
  std::map<int, launch::Address> mirrors;  // by daemon: where it takes its partner's images
  std::map<int, launch::Contact> fences;   // by daemon; see launch/net/fence.h
  BELAY_FIELDS(error, urgent, damaged, crowded, library, pids, bytes, together, blobs, input_offset, status, events,
               mirrors, fences)

  void merge(Answer&& other);
};

enum class Stream : std::uint8_t { kOut, kErr };

namespace notice {

struct Output {
  int rank = 0;
  Stream stream = Stream::kOut;
  std::string bytes;
  BELAY_FIELDS(rank, stream, bytes)
};

// Standard input up to `offset` is in the rank's pipe.
struct InputTaken {
  std::uint64_t offset = 0;
  BELAY_FIELDS(offset)
};

enum class Fate : std::uint8_t {
  kKilled,   // from outside
  kCrashed,  // by a fault of its own
  kGaveUp,   // by MPI_Abort or exit, which are never recovered
  kDamaged,  // its image is
};

struct RankFailed {
  int rank = 0;
  Fate fate = Fate::kKilled;
  int status = 1;
  std::string reason;  // a whole sentence, which names the rank and the host
  Round life = 0;      // the Start that began the process
  BELAY_FIELDS(rank, fate, status, reason, life)
};

// From each daemon, once: a rank has called MPI_Init, or has ended well without. A job with both would hang.
// The first comes again for a rank of another build, which the job could not talk to.
struct Joined {
  int rank = 0;
  std::string fingerprint;
  BELAY_FIELDS(rank, fingerprint)
};
struct NeverJoined {
  int rank = 0;
  BELAY_FIELDS(rank)
};

struct DaemonLost {
  int daemon = 0;
  std::string cause;
  BELAY_FIELDS(daemon, cause)
};

// The job cannot go on: a daemon did not start, or the like.
struct Fatal {
  std::string message;
  BELAY_FIELDS(message)
};

// A backend or its PMI server has failed, which is most often the echo of a death.
struct BackendLost {
  std::string reason;
  BELAY_FIELDS(reason)
};

// These two pass on their namesakes in control/rank_messages.h.
struct Replay {
  int rank = 0;
  int state = 0;
  std::string reason;
  Round life = 0;
  BELAY_FIELDS(rank, state, reason, life)
};
struct LogPressure {
  int rank = 0;
  int receiver = 0;
  bool mutual = false;
  BELAY_FIELDS(rank, receiver, mutual)
};

// The rank has stopped itself for a debugger. See control::Held.
struct Held {
  int rank = 0;
  control::DebugEvent event = control::kOnRequest;
  std::string reason;
  bool all = false;
  BELAY_FIELDS(rank, event, reason, all)
};

// The daemon got SIGTERM.
struct Terminated {
  BELAY_FIELDS()
};

}  // namespace notice

using News = std::variant<notice::Output, notice::InputTaken, notice::RankFailed, notice::Joined, notice::NeverJoined,
                          notice::DaemonLost, notice::Fatal, notice::BackendLost, notice::Replay, notice::LogPressure,
                          notice::Terminated, notice::Held>;

struct Notice {
  int daemon = 0;
  std::uint64_t number = 0;  // from 1, for each daemon
  News news;
  BELAY_FIELDS(daemon, number, news)
};

struct Report {
  Round round = 0;
  Round repair = 0;  // the last Expel that the sender has obeyed
  Answer answer;
  BELAY_FIELDS(round, repair, answer)
};

// A piece of standard input. Pieces may be lost or repeated when the tree is repaired.
struct Input {
  std::uint64_t offset = 0;
  std::string bytes;
  bool last = false;
  BELAY_FIELDS(offset, bytes, last)
};

// The coordinator has dealt with the daemon's notices up to this one.
struct Receipt {
  std::uint64_t number = 0;
  BELAY_FIELDS(number)
};

// The logger has the events of that round.
struct Stable {
  std::uint32_t epoch = 0;
  std::uint64_t round = 0;
  BELAY_FIELDS(epoch, round)
};

struct Parcel {
  int daemon = 0;
  std::variant<Input, Receipt, Stable> content;
  BELAY_FIELDS(daemon, content)
};

using Down = std::variant<Order, Parcel>;
using Up = std::variant<Report, Notice, EventBatch>;

std::string encode_down(const Down& message);
std::string encode_up(const Up& message);
Down decode_down(std::string_view bytes);
Up decode_up(std::string_view bytes);

}  // namespace belay::runtime
