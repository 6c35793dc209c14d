// Reads /proc/self by raw system calls.
#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace belay::guest {

// Of the whole process, in ascending order.
std::vector<int> open_descriptors();
std::vector<int> all_threads();

// The path of an open file, cut to fit `buffer`. May run in the guest.
std::string_view descriptor_target(int fd, std::span<char> buffer);

// The letter by which ps shows what a thread is doing; 'X' if it is gone.
char thread_state(int thread);

}  // namespace belay::guest
