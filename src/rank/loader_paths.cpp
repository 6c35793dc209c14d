#include "rank/loader_paths.h"

#include <unistd.h>

#include <algorithm>
#include <string_view>

namespace belay::rank {
namespace {

std::string_view last_component(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// `list` with `library` in place of its namesakes.
std::string with_library(std::string_view list, std::string_view library, const char* separators) {
  std::string renewed;
  for (std::size_t start = 0, end = 0; start < list.size(); start = end + 1) {
    end = std::min(list.find_first_of(separators, start), list.size());
    const std::string_view path = list.substr(start, end - start);
    renewed.append(last_component(path) == last_component(library) ? library : path).append(list.substr(end, 1));
  }
  return renewed;
}

}  // namespace

void renew_loader_paths(std::span<const std::string> settings) {
  for (const std::string_view setting : settings) {
    const std::string_view name = setting.substr(0, setting.find('=') + 1);
    for (char** entry = environ; entry && *entry; ++entry) {
      if (!std::string_view(*entry).starts_with(name)) continue;
      const char* separators = name == "LD_PRELOAD=" ? ": " : ":";
      const std::string renewed =
          std::string(name) + with_library(*entry + name.size(), setting.substr(name.size()), separators);
      // The old text stays, since the application may be reading it.
      if (renewed != *entry) *entry = (new std::string(renewed))->data();
    }
  }
}

}  // namespace belay::rank
