#include "abi/environment.h"

#include <algorithm>

#include "abi/loader/names.h"
#include "base/error.h"
#include "base/split.h"

namespace belay::abi {
namespace {

// Removes the variable and returns its value.
std::string take_variable(Environment& environment, const std::string& name) {
  const auto named = [&](const std::string& entry) { return entry.starts_with(name + '='); };
  const auto found = std::find_if(environment.begin(), environment.end(), named);
  std::string value = found == environment.end() ? "" : found->substr(name.size() + 1);
  std::erase_if(environment, named);
  return value;
}

void drop_library(Environment& environment, const std::string& name, const char* separators, std::string_view library) {
  const std::string list = take_variable(environment, name);
  std::string kept;
  for (const std::string_view path : split(list, separators))
    if (path.substr(path.rfind('/') + 1) != library) kept.append(kept.empty() ? "" : ":").append(path);
  if (!kept.empty()) environment.push_back(name + '=' + kept);
}

// Adds `item` to a colon-separated list, unless the list already mentions `key`.
void add_to_list(Environment& environment, const std::string& name, std::string_view key, const std::string& item) {
  std::string list = take_variable(environment, name);
  if (list.find(key) == std::string::npos) list += (list.empty() ? "" : ":") + item;
  environment.push_back(name + '=' + list);
}

}  // namespace

Environment rank_environment(std::string_view prefix, Environment environment) {
  if (prefix.find(':') != std::string_view::npos)
    fail("the dynamic loader cannot use {}, since its name has a colon; install Belay elsewhere", prefix);
  environment = native_environment(std::move(environment));
  const std::string folder = std::string(prefix) + "/lib/";
  // A space would split LD_PRELOAD. The finder resolves the bare name too, but set-user-ID programs warn about that.
  const std::string core = (folder.find(' ') == std::string::npos ? folder : "") + std::string(kCoreLibrary);
  add_to_list(environment, "LD_PRELOAD", core, core);
  const std::string finder = folder + std::string(kFinderLibrary);
  add_to_list(environment, "LD_AUDIT", finder, finder);
  add_to_list(environment, "GLIBC_TUNABLES", kTlsReserveTunable,
              fmt::format("{}{}", kTlsReserveTunable, kUsualTlsReserve));
  // AddressSanitizer would refuse to start behind a preloaded library.
  add_to_list(environment, "ASAN_OPTIONS", "verify_asan_link_order", "verify_asan_link_order=0");
  return environment;
}

Environment native_environment(Environment environment) {
  drop_library(environment, "LD_PRELOAD", ": ", kCoreLibrary);
  drop_library(environment, "LD_AUDIT", ":", kFinderLibrary);
  return environment;
}

}  // namespace belay::abi
