// MPI is initialised from MPI_Init to MPI_Finalize, and while any session is open.
#pragma once

#include <optional>
#include <string_view>

#include "mpi/info/hints.h"

namespace belay::mpi {

// For MPI_Init and MPI_Session_init, and their opposites.
void begin_using_mpi();
void end_using_mpi();

// "MPI_THREAD_SINGLE" and so on; null for a number that is no level.
const char* thread_level_name(int level);
std::optional<int> thread_level_named(std::string_view name);

// How this process was started, for MPI_INFO_ENV.
Hints describe_start();

}  // namespace belay::mpi
