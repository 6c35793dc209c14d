#include "guest/proc.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "snapshot/proc/proc.h"

namespace belay::guest {

std::vector<int> open_descriptors() {
  const auto folder = snapshot::File::open(snapshot::own_proc("fd"), O_RDONLY | O_DIRECTORY);
  std::vector<int> numbers = snapshot::numbered_entries(folder);
  std::erase(numbers, folder.fd());
  return numbers;
}

std::vector<int> all_threads() {
  return snapshot::numbered_entries(snapshot::File::open("/proc/self/task", O_RDONLY | O_DIRECTORY));
}

std::string_view descriptor_target(int fd, std::span<char> buffer) {
  char link[48] = "/proc/thread-self/fd/";
  std::to_chars(link + std::strlen(link), link + sizeof link - 1, fd);
  const long length = arch::syscall(SYS_readlinkat, AT_FDCWD, link, buffer.data(), buffer.size());
  return {buffer.data(), static_cast<std::size_t>(std::max(length, 0L))};
}

char thread_state(int thread) {
  const std::string status = snapshot::try_read_text(fmt::format("/proc/self/task/{}/status", thread));
  const std::string_view state = snapshot::Scanner(status).after("\nState:").word();
  return state.empty() ? 'X' : state.front();
}

}  // namespace belay::guest
