#include "snapshot/interpose/proc_paths.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/error.h"
#include "base/export.h"
#include "snapshot/identity.h"
#include "snapshot/interpose/ids.h"
#include "snapshot/interpose/next.h"
#include "snapshot/proc/proc.h"

namespace belay::snapshot {
namespace {

constinit const std::string* first_program = nullptr;

// Consumes a leading "/NUMBER" that is a whole component.
pid_t take_id(std::string_view& path) {
  const std::size_t end = std::min(path.find_first_not_of("0123456789", 1), path.size());
  if (!path.starts_with('/') || end < 2 || end > 9 || (end < path.size() && path[end] != '/')) return 0;
  const auto id = static_cast<pid_t>(Scanner(path.substr(1)).number());
  path.remove_prefix(end);
  return id;
}

// The kernel's link names the restorer, and only a privileged process can change it.
const char* program_behind(const char* path) {
  if (restore_count == 0 || !path) return nullptr;
  std::string_view rest = path;
  if (!rest.starts_with("/proc/") || !rest.ends_with("/exe")) return nullptr;
  rest.remove_prefix(5);
  const bool own = rest == "/self/exe" || (take_id(rest) == getpid() && rest == "/exe");
  return own ? first_program->c_str() : nullptr;
}

ssize_t copy_link(std::string_view target, char* buffer, std::size_t size) {
  return static_cast<ssize_t>(target.copy(buffer, size));
}

}  // namespace

void note_program() { first_program = new std::string(read_link(own_proc("exe"))); }

const char* translate_proc_path(const char* path, ProcPath& buffer) {
  if (restore_count == 0 || !path || std::strncmp(path, "/proc/", 6) != 0) return path;
  if (const char* program = program_behind(path)) return program;
  return unparked([&]() -> const char* {
    std::string_view rest = path + 5;
    std::size_t length = 0;
    const auto append = [&](fmt::string_view format, const auto& value) {
      const auto arguments = fmt::make_format_args(value);
      length += fmt::vformat_to_n(buffer.data() + length, buffer.size() - 1 - length, format, arguments).size;
    };
    if (rest.size() > buffer.size() / 2) return path;
    if (rest.starts_with("/self/")) {
      rest.remove_prefix(5);
      append("/proc/{}", "self");
    } else if (const pid_t pid = take_id(rest)) {
      append("/proc/{}", kernel_process_id(pid));
    } else {
      return path;
    }
    if (std::string_view task = rest.substr(std::min<std::size_t>(5, rest.size())); rest.starts_with("/task/")) {
      if (const pid_t tid = take_id(task)) {
        append("/task/{}", kernel_id(tid));
        rest = task;
      }
    }
    append("{}", rest);
    buffer[length] = '\0';
    return buffer.data();
  });
}

BELAY_EXPORT ssize_t readlink(const char* path, char* buffer, std::size_t size) noexcept {
  if (const char* program = program_behind(path)) return copy_link(program, buffer, size);
  ProcPath translated;
  return BELAY_NEXT(readlink)(translate_proc_path(path, translated), buffer, size);
}

BELAY_EXPORT ssize_t readlinkat(int folder, const char* path, char* buffer, std::size_t size) noexcept {
  if (const char* program = program_behind(path)) return copy_link(program, buffer, size);
  ProcPath translated;
  return BELAY_NEXT(readlinkat)(folder, translate_proc_path(path, translated), buffer, size);
}

BELAY_EXPORT char* realpath(const char* path, char* resolved) noexcept {
  ProcPath translated;
  return BELAY_NEXT(realpath)(translate_proc_path(path, translated), resolved);
}

}  // namespace belay::snapshot
