// What a rank does for debuggers: it says where its queues are, and stops itself when one is wanted.
#pragma once

#include <cstdint>
#include <string_view>

#include "rank/daemon.h"

namespace belay::rank {

// Fills in the exported debug::Layout, and returns its address.
std::uint64_t publish_layout();
// Says where the plug-in for debuggers is.
void publish_plugin();

// Once, in MPI_Init.
void prepare_for_debuggers(Daemon& daemon);
// At every attachment, since a restart may ask for other events.
void watch_for(const control::Attach& attach);
// For the thread that called MPI_Init, once attached: gives the handler of crashes a stack of its own.
void prepare_for_stack_overflow();
// Where Yama lets only ancestors trace a process, lets the user's other processes trace this one.
void admit_debuggers();

// If the job was asked to hold at `event`, stops this process and returns when it is released.
void hold_if_wanted(control::DebugEvent event, std::string_view reason);

}  // namespace belay::rank
