// libdw is loaded here and now, since linking it would slow the start of every job.
#include <dlfcn.h>
#include <elfutils/libdwfl.h>
#include <fmt/core.h>

#include <map>

#include "debug/report.h"

namespace belay::debug {
namespace {

#define BELAY_LIBDW(function) reinterpret_cast<decltype(&(function))>(dlsym(libdw, #function))

void look_up(void* libdw, const std::string& path, std::map<Address, std::string>& lines) {
  // Separate debug files are found by build id. The standard search would also ask servers on the network.
  const Dwfl_Callbacks callbacks{.find_elf = BELAY_LIBDW(dwfl_build_id_find_elf),
                                 .find_debuginfo = BELAY_LIBDW(dwfl_build_id_find_debuginfo)};
  Dwfl* session = BELAY_LIBDW(dwfl_begin)(&callbacks);
  Dwfl_Module* module = BELAY_LIBDW(dwfl_report_elf)(session, path.c_str(), path.c_str(), -1, 0, true);
  BELAY_LIBDW(dwfl_report_end)(session, nullptr, nullptr);
  for (auto& [address, text] : lines) {
    if (!module) break;
    int number = 0;
    Dwfl_Line* line = BELAY_LIBDW(dwfl_module_getsrc)(module, address);
    if (const char* file = BELAY_LIBDW(dwfl_lineinfo)(line, nullptr, &number, nullptr, nullptr, nullptr)) {
      const std::string_view name = file;
      text = fmt::format("{}:{}", name.substr(name.rfind('/') + 1), number);
    } else if (const char* function = BELAY_LIBDW(dwfl_module_addrname)(module, address)) {
      text = function;
    }
  }
  BELAY_LIBDW(dwfl_end)(session);
}

}  // namespace

std::vector<std::string> source_lines(const Look& ranks) {
  std::map<std::string, std::map<Address, std::string>> found;
  for (const RankState& state : ranks) {
    if (!state.waits.empty()) found[state.waits[0].object][state.waits[0].address];
  }
  if (void* libdw = found.empty() ? nullptr : dlopen("libdw.so.1", RTLD_NOW)) {
    for (auto& [path, lines] : found) look_up(libdw, path, lines);
  }
  std::vector<std::string> lines(ranks.size());
  for (const RankState& state : ranks) {
    if (!state.waits.empty()) lines[state.rank] = found[state.waits[0].object][state.waits[0].address];
  }
  return lines;
}

}  // namespace belay::debug
