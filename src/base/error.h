// Failures that a user can act on. The text names the cause and the next step; whoever prints it adds "belay: ", and
// whoever carries it to another host adds the rank or the host.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <string_view>

namespace belay {

class Failure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

[[noreturn]] void throw_failure(fmt::string_view format, fmt::format_args arguments);
[[noreturn]] void throw_system_failure(fmt::string_view format, fmt::format_args arguments);

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... arguments) {
  throw_failure(format, fmt::make_format_args(arguments...));
}

// As fail(), with ": " and the text of errno appended.
template <class... Args>
[[noreturn]] void fail_errno(fmt::format_string<Args...> format, Args&&... arguments) {
  throw_system_failure(format, fmt::make_format_args(arguments...));
}

// The text of an errno value. Takes no lock and does not allocate, so it may run while other threads are parked.
const char* errno_text(int number);

// Writes "belay: LINE\n" to standard error in one system call, bypassing stdio.
void report(std::string_view line);

[[noreturn]] void broken_invariant(const char* condition, const char* file, int line);

}  // namespace belay

// For faults in Belay itself. Never for checking input.
#define BELAY_ASSERT(condition) \
  (__builtin_expect(!!(condition), 1) ? void(0) : ::belay::broken_invariant(#condition, __FILE_NAME__, __LINE__))
