#include "base/error.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "base/restrictions.h"

namespace belay {

void throw_failure(fmt::string_view format, fmt::format_args arguments) {
  throw Failure(fmt::vformat(format, arguments));
}

void throw_system_failure(fmt::string_view format, fmt::format_args arguments) {
  const int cause = errno;
  throw Failure(fmt::format("{}: {}{}", fmt::vformat(format, arguments), errno_text(cause),
                            cause == ENOMEM ? address_limit_hint() : ""));
}

const char* errno_text(int number) {
  const char* text = strerrordesc_np(number);
  return text ? text : "unknown error";
}

void report(std::string_view line) {
  const std::string text = fmt::format("belay: {}\n", line);
  while (write(STDERR_FILENO, text.data(), text.size()) < 0 && errno == EINTR) {
  }
}

void broken_invariant(const char* condition, const char* file, int line) {
  report(fmt::format("internal error at {}:{}: {}. Please report this as a bug.", file, line, condition));
  std::abort();
}

}  // namespace belay
