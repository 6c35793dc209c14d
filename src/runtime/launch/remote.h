// The command lines that start daemons on other hosts, and what their failures mean. None of them holds the secret or a
// list of hosts.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/launch/starter.h"
#include "runtime/launch/system/process.h"

namespace belay::launch {

enum class Engine : std::uint8_t { kSsh, kSlurm, kHydra };

// Throws a Failure for a launcher that is unknown, or cannot be used here.
Engine choose_engine(const Method& method, const Tree& tree);

// Runs `words` on `host`. They stay text through the remote shell.
Command ssh_command(const Plan& plan, const Host& host, const std::vector<std::string>& words);

// One command that runs a daemon on every host of the plan's tree, and the files in memory that it reads.
struct GroupStart {
  Command command;
  std::vector<Fd> files;
};

GroupStart start_by_slurm(const Plan& plan);
GroupStart start_by_hydra(const Plan& plan);

// The words of the lines in which srun, Hydra or a daemon complains. Among them is the name of the host concerned.
std::vector<std::string_view> words_of_complaints(std::string_view output);

struct Diagnosis {
  bool reached_host = false;  // so another way of getting there would not help
  std::string cause;
  std::string remedy;  // may be empty if the cause includes it

  std::string text() const { return remedy.empty() ? cause : cause + "; " + remedy; }
};

// Why a command that was to start a daemon on `host` did not. Without a status, it ran out of time.
Diagnosis diagnose(Engine engine, const Plan& plan, const std::string& host, std::optional<int> status,
                   const std::string& output);

}  // namespace belay::launch
