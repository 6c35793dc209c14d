// What a step may do. Each is collective over the step's communicator, and many keep objects for later steps.
#pragma once

#include "step.h"

namespace soak {

// messages.cpp
void blocking_messages(Step& step);
void nonblocking_messages(Step& step);
void stream_of_messages(Step& step);
void wildcard_messages(Step& step);
void persistent_messages(Step& step);
void partitioned_messages(Step& step);
void lingering_messages(Step& step);
void timed_messages(Step& step);
void threaded_messages(Step& step);
void finish_messages(Step& step);

// collectives.cpp
void broadcast(Step& step);
void gather_or_scatter(Step& step);
void all_to_all(Step& step);
void neighbour_exchange(Step& step);

// reductions.cpp
void reduction(Step& step);
void overlapping_reductions(Step& step);

// communicators.cpp. The first of the pool is the world.
std::vector<Communicator>& communicators();
void replace_communicator(Step& step);
void intercommunicator(Step& step);

// windows.cpp
void one_sided(Step& step);
void finish_windows();

// files.cpp
void append_to_file(Step& step);
void overwrite_file(Step& step);
void rename_files(Step& step);
void read_input(Step& step);
void own_mpi_file(Step& step);
void shared_mpi_file(Step& step);
void finish_files();

}  // namespace soak
