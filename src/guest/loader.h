// Does for the guest what execve does for a process. It maps only ld.so, which then loads the program and its libc as
// it does when it is run as a command.
#pragma once

#include <string>
#include <vector>

namespace belay::guest {

// Starts the program, arguments[0], on a new thread, and returns that thread's id. Needs records_lock. Throws a
// Failure.
int start_program(const std::vector<std::string>& arguments, const std::vector<std::string>& environment);

}  // namespace belay::guest
