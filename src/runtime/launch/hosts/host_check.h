// The cheap checks that a daemon makes before it starts ranks, so that a fault of set-up is named where it is and does
// not show up as an MPI error elsewhere. Each throws a Failure with the cause and the next step; the caller adds the
// host. That all hosts run one version of Belay is checked when a daemon joins.
#pragma once

#include <string>
#include <vector>

namespace belay::launch {

void check_directory(const std::string& directory);

// Finds `program` as a shell in `directory` with that environment (NAME=VALUE) would, and returns its path.
std::string find_program(const std::string& program, const std::string& directory,
                         const std::vector<std::string>& environment);

// The dynamic loader that a program names. Empty for a script, a static program, or one that may not be read.
std::string loader_of(const std::string& path);

// That the loader finds every library of the program at `path`, given the rank's whole environment. This runs the
// loader once, so a job on one host may leave it until a rank has exited with status 127.
void check_libraries(const std::string& path, const std::string& directory,
                     const std::vector<std::string>& environment);

// The coordinator leaves a mark in the job's folder, which must exist, and sends the daemons the returned token.
std::string mark_folder(const std::string& folder);

// NFS remembers for a while that a name did not exist. This makes it ask again about the folder and the names in it.
void refresh_folder(const std::string& folder);

// That this host sees the marked folder and may write to it.
void check_folder(const std::string& folder, const std::string& token);

}  // namespace belay::launch
