#include "debug/mpir.h"

#include <cstring>

#include "debug/mpir_symbols.h"

namespace belay::debug::mpir {

void set_table(const std::vector<Process>& processes) {
  static std::vector<Process> texts;
  static std::vector<MPIR_PROCDESC> entries;
  // A debugger may stop the launcher at any instant, and must then find a whole table or none.
  MPIR_proctable_size = 0;
  texts = processes;
  entries.clear();
  for (Process& process : texts) entries.push_back({process.host.data(), process.executable.data(), process.pid});
  MPIR_proctable = entries.data();
  MPIR_proctable_size = static_cast<int>(entries.size());
  if (!entries.empty()) MPIR_debug_state = MPIR_DEBUG_SPAWNED;
}

void set_attach_fifo(const std::string& path) { path.copy(MPIR_attach_fifo, sizeof MPIR_attach_fifo - 1); }

bool being_debugged() { return MPIR_being_debugged != 0; }

std::vector<std::string> tool_daemon() {
  if (MPIR_executable_path[0] == 0) return {};
  std::vector<std::string> words{{MPIR_executable_path, strnlen(MPIR_executable_path, sizeof MPIR_executable_path)}};
  for (std::size_t at = 0; at < sizeof MPIR_server_arguments && MPIR_server_arguments[at] != 0;
       at += words.back().size() + 1) {
    words.emplace_back(MPIR_server_arguments + at,
                       strnlen(MPIR_server_arguments + at, sizeof MPIR_server_arguments - at));
  }
  return words;
}

void announce_spawned() { MPIR_Breakpoint(); }

}  // namespace belay::debug::mpir
