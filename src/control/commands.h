// What commands such as `belay checkpoint` ask of a job's coordinator. A command gets one reply.
//
// On the coordinator's host they travel over its abstract socket. From any other they are files in the job's folder:
// NAME.request, to which the coordinator answers with NAME.reply. That needs no port, and the folder's permissions
// admit only the owner. The command may come from another release, so these only ever gain members at their end.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/fields.h"

namespace belay::control {

inline constexpr const char* kRequestSuffix = ".request";
inline constexpr const char* kReplySuffix = ".reply";

inline constexpr const char* kJobHasEnded = "the job has ended";

// How the names of the sockets of this user's coordinators begin.
std::string coordinator_prefix();

namespace command {

// The reply's only part is an encoded store::Status.
struct Describe {
  BELAY_FIELDS()
};

struct Checkpoint {
  bool stop = false;
  std::int64_t timeout_ms = 0;
  BELAY_FIELDS(stop, timeout_ms)
};

struct Stop {
  BELAY_FIELDS()
};

struct Migrate {
  std::optional<std::string> mpi;
  bool shm = false;
  std::string hostfile;  // absolute
  std::string hosts;
  BELAY_FIELDS(mpi, shm, hostfile, hosts)
};

// Goes to every daemon. The reply has all their parts, in no order.
struct Query {
  std::string topic;
  std::string argument;
  BELAY_FIELDS(topic, argument)
};

// Kills a rank, or a host that has ranks. The reply's only part names it; there is none if the job cannot be struck
// yet.
struct Strike {
  bool host = false;
  std::uint64_t choice = 0;  // any number
  BELAY_FIELDS(host, choice)
};

}  // namespace command

// The parts are maps from a rank to the bytes in its sender log.
inline constexpr const char* kLogTopic = "logs";

using Command = std::variant<command::Describe, command::Checkpoint, command::Stop, command::Migrate, command::Query,
                             command::Strike>;

struct Reply {
  std::string error;
  std::uint64_t checkpoint = 0;
  std::string folder;
  std::vector<std::string> parts;
  BELAY_FIELDS(error, checkpoint, folder, parts)
};

}  // namespace belay::control
