#include "guest/proc.h"

#include <arch/syscall.h>
#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstring>

namespace belay::guest {

std::vector<int> numbered_entries(const char* folder) {
  std::vector<int> numbers;
  const long fd = arch::syscall(SYS_openat, AT_FDCWD, folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  alignas(dirent64) char block[4096];
  for (long got = 0; (got = arch::syscall(SYS_getdents64, fd, block, sizeof block)) > 0;) {
    for (long at = 0; at < got;) {
      const auto* entry = reinterpret_cast<const dirent64*>(block + at);
      int number = 0;
      const char* end = entry->d_name + std::strlen(entry->d_name);
      if (std::from_chars(entry->d_name, end, number).ptr == end) numbers.push_back(number);
      at += entry->d_reclen;
    }
  }
  arch::syscall(SYS_close, fd);
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

std::string_view descriptor_target(int fd, std::span<char> buffer) {
  char link[48] = "/proc/thread-self/fd/";
  std::to_chars(link + std::strlen(link), link + sizeof link - 1, fd);
  const long length = arch::syscall(SYS_readlinkat, AT_FDCWD, link, buffer.data(), buffer.size());
  return {buffer.data(), static_cast<std::size_t>(std::max(length, 0L))};
}

char thread_state(int thread) {
  const std::string path = fmt::format("/proc/self/task/{}/stat", thread);
  const long fd = arch::syscall(SYS_openat, AT_FDCWD, path.c_str(), O_RDONLY | O_CLOEXEC);
  char start[64];
  const long got = arch::syscall(SYS_read, fd, start, sizeof start);
  arch::syscall(SYS_close, fd);
  const std::string_view line(start, std::max(got, 0L));
  const std::size_t name_end = line.rfind(')');
  return name_end != std::string_view::npos && name_end + 2 < line.size() ? line[name_end + 2] : 'X';
}

}  // namespace belay::guest
