// A daemon's part of the tasks that come before its ranks start. They may block, and touch nothing but their arguments.
#pragma once

#include "runtime/protocol/messages.h"

namespace belay::runtime {

Answer check_host(const task::Prepare& prepare, const task::Check& check, int daemon);
Answer roll_back_files(const task::Prepare& prepare, const task::RollBack& task, int daemon);

}  // namespace belay::runtime
