// belay-pmix-tools: OpenPMIx's server for the tools of one job. See tool_messages.h.
#include <pmix.h>
#include <pmix_server.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <mutex>
#include <set>
#include <span>

#include "base/error.h"
#include "base/path.h"
#include "control/codec.h"
#include "control/socket.h"
#include "runtime/pmi/gate/gate.h"
#include "runtime/pmi/pmix/info_list.h"
#include "runtime/pmi/tool_messages.h"

namespace belay::runtime::pmi::tool {
namespace {

// The callbacks run in OpenPMIx's thread.
struct Known {
  std::mutex mutex;
  std::string name;  // the job's namespace
  std::vector<Process> ranks;
  std::vector<Held> holds;
  std::vector<pmix_proc_t> tools;
} known;

pmix_proc_t process_id(const std::string& name, pmix_rank_t rank) {
  pmix_proc_t id;
  PMIX_LOAD_PROCID(&id, name.c_str(), rank);
  return id;
}

std::string server_name() { return known.name + ".launcher"; }

const pmix_value_t* find_value(std::span<const pmix_info_t> infos, std::string_view key) {
  const auto found = std::ranges::find_if(infos, [&](const pmix_info_t& info) { return key == info.key; });
  return found == infos.end() ? nullptr : &found->value;
}

const char* find_text(std::span<const pmix_info_t> infos, std::string_view key) {
  const pmix_value_t* value = find_value(infos, key);
  return value != nullptr && value->type == PMIX_STRING ? value->data.string : nullptr;
}

// OpenPMIx keeps an event until its targets have it. Naming them keeps it from a tool that comes after the release.
void announce(const Held& held, std::span<pmix_proc_t> tools) {
  if (tools.empty()) return;
  const pmix_proc_t source = process_id(server_name(), 0);
  const pmix_proc_t affected = process_id(known.name, held.rank < 0 ? PMIX_RANK_WILDCARD : held.rank);
  const pmix_data_array_t targets{PMIX_PROC, tools.size(), tools.data()};
  auto* info = new InfoList;
  info->add(PMIX_EVENT_CUSTOM_RANGE, &targets, PMIX_DATA_ARRAY);
  info->add(PMIX_EVENT_AFFECTED_PROC, &affected, PMIX_PROC);
  info->add(PMIX_BREAKPOINT, held.breakpoint);
  const pmix_data_array_t& array = info->finish();
  const auto sent = [](pmix_status_t, void* kept) { delete static_cast<InfoList*>(kept); };
  if (PMIx_Notify_event(PMIX_READY_FOR_DEBUG, &source, PMIX_RANGE_CUSTOM, static_cast<pmix_info_t*>(array.array),
                        array.size, sent, info) != PMIX_SUCCESS) {
    delete info;
  }
}

void on_tool(pmix_info_t* infos, std::size_t count, pmix_tool_connection_cbfunc_t done, void* context) {
  const std::lock_guard lock(known.mutex);
  pmix_proc_t tool = process_id(fmt::format("{}.tool{}", known.name, known.tools.size()), 0);
  if (!gate_is_in_use()) return done(PMIX_ERR_NO_PERMISSIONS, &tool, context);
  if (const char* own_name = find_text({infos, count}, PMIX_NSPACE)) {
    const pmix_value_t* rank = find_value({infos, count}, PMIX_RANK);
    tool = process_id(own_name, rank != nullptr ? rank->data.rank : 0);
  }
  known.tools.push_back(tool);
  done(PMIX_SUCCESS, &tool, context);
  for (const Held& held : known.holds) announce(held, {&tool, 1});
}

// Returns whether there is an answer.
bool answer_query(const std::string& key, std::span<const pmix_info_t> qualifiers, InfoList& answers) {
  if (key == PMIX_QUERY_NAMESPACES) {
    answers.add(key.c_str(), known.name);
    return true;
  }
  if (key != PMIX_QUERY_PROC_TABLE && key != PMIX_QUERY_LOCAL_PROC_TABLE) return false;
  if (const char* name = find_text(qualifiers, PMIX_NSPACE); name != nullptr && name != known.name) return false;
  const char* host = find_text(qualifiers, PMIX_HOSTNAME);
  std::vector<pmix_proc_info_t> entries;
  for (pmix_rank_t rank = 0; rank < known.ranks.size(); ++rank) {
    Process& process = known.ranks[rank];
    if (key == PMIX_QUERY_LOCAL_PROC_TABLE && !(host != nullptr ? process.host == host : process.local)) continue;
    entries.push_back({process_id(known.name, rank), process.host.data(), process.executable.data(), process.pid, 0,
                       PMIX_PROC_STATE_RUNNING});
  }
  if (entries.empty()) return false;
  const pmix_data_array_t table{PMIX_PROC_INFO, entries.size(), entries.data()};
  answers.add(key.c_str(), &table, PMIX_DATA_ARRAY);
  return true;
}

pmix_status_t on_query(pmix_proc_t*, pmix_query_t* queries, std::size_t count, pmix_info_cbfunc_t done, void* context) {
  const std::lock_guard lock(known.mutex);
  auto answers = std::make_unique<InfoList>();
  std::size_t asked = 0;
  std::size_t answered = 0;
  for (const pmix_query_t& query : std::span(queries, count)) {
    for (char** key = query.keys; key != nullptr && *key != nullptr; ++key, ++asked) {
      if (answer_query(*key, {query.qualifiers, query.nqual}, *answers)) ++answered;
    }
  }
  if (answered == 0) {
    done(PMIX_ERR_NOT_FOUND, nullptr, 0, context, nullptr, nullptr);
    return PMIX_SUCCESS;
  }
  const pmix_data_array_t& array = answers->finish();
  done(
      answered == asked ? PMIX_SUCCESS : PMIX_QUERY_PARTIAL_SUCCESS, static_cast<pmix_info_t*>(array.array), array.size,
      context, [](void* kept) { delete static_cast<InfoList*>(kept); }, answers.release());
  return PMIX_SUCCESS;
}

std::span<const pmix_proc_t> processes_in(const pmix_value_t& value) {
  if (value.type == PMIX_PROC) return {value.data.proc, 1};
  if (value.type != PMIX_DATA_ARRAY || value.data.darray->type != PMIX_PROC) return {};
  return {static_cast<const pmix_proc_t*>(value.data.darray->array), value.data.darray->size};
}

// Nothing if the range has none of the job's ranks.
std::optional<Release> release_of(const pmix_value_t* range) {
  const std::lock_guard lock(known.mutex);
  if (known.ranks.empty()) return std::nullopt;
  if (range == nullptr) return Release{};
  std::set<int> ranks;
  for (const pmix_proc_t& target : processes_in(*range)) {
    if (known.name != target.nspace) continue;
    if (target.rank == PMIX_RANK_WILDCARD) return Release{};
    if (target.rank < known.ranks.size()) ranks.insert(static_cast<int>(target.rank));
  }
  if (ranks.empty()) return std::nullopt;
  return Release{{ranks.begin(), ranks.end()}};
}

pmix_status_t on_event(pmix_status_t code, const pmix_proc_t*, pmix_data_range_t, pmix_info_t* infos, std::size_t count,
                       pmix_op_cbfunc_t, void*) {
  if (code == PMIX_DEBUGGER_RELEASE) {
    const auto release = release_of(find_value({infos, count}, PMIX_EVENT_CUSTOM_RANGE));
    if (release) control::send_frame(STDIN_FILENO, control::encode(*release));
  }
  return PMIX_OPERATION_SUCCEEDED;  // OpenPMIx 4 would deadlock if its callback were called from here
}

void take_news(Table& table) {
  // A hold ends with its processes.
  std::erase_if(known.holds, [&](const Held& held) {
    return held.rank < 0 || known.ranks.at(held.rank).pid != table.ranks.at(held.rank).pid;
  });
  known.ranks = std::move(table.ranks);
}

void take_news(const Held& held) {
  known.holds.push_back(held);
  announce(held, known.tools);
}

void take_news(const Release& release) {
  std::erase_if(known.holds, [&](const Held& held) {
    return release.ranks.empty() || std::ranges::binary_search(release.ranks, held.rank);
  });
}

// Returns the rendezvous file.
std::string open_server(const Plan& plan) {
  known.name = fmt::format("belay.{}", plan.launcher);
  // OpenPMIx may widen the permissions of the folder that it is given.
  const std::string folder = plan.folder + "/pmix";
  make_private_folder(folder);
  static pmix_server_module_t module{};
  module.tool_connected = on_tool;
  module.query = on_query;
  module.notify_event = on_event;
  const bool yes = true;
  const pmix_rank_t rank = 0;
  InfoList info;
  info.add(PMIX_SERVER_TOOL_SUPPORT, &yes, PMIX_BOOL);
  info.add(PMIX_SERVER_NSPACE, server_name());
  info.add(PMIX_SERVER_RANK, &rank, PMIX_PROC_RANK);
  info.add(PMIX_SERVER_TMPDIR, folder);
  info.add(PMIX_SYSTEM_TMPDIR, folder);
  const pmix_data_array_t& array = info.finish();
  check(PMIx_server_init(&module, static_cast<pmix_info_t*>(array.array), array.size), "PMIx_server_init");

  // Tools look for a file that is named after the pid that they are given, and users know only the launcher's.
  const std::string own_ending = fmt::format(".tool.{}", getpid());
  for (const std::string& name : list_folder(folder)) {
    if (!name.ends_with(own_ending)) continue;
    std::string path = fmt::format("{}/{}.{}", folder, name.substr(0, name.rfind('.')), plan.launcher);
    if (rename(fmt::format("{}/{}", folder, name).c_str(), path.c_str()) != 0) fail_errno("cannot make {}", path);
    return path;
  }
  fail("OpenPMIx has left no rendezvous file in {}", folder);
}

void serve_tools(const Plan& plan) {
  Opened opened;
  try {
    opened.rendezvous = open_server(plan);
  } catch (const Failure& failure) {
    opened.error = failure.what();
  }
  control::send_frame(STDIN_FILENO, control::encode(opened));
  while (const auto frame = control::receive_frame(STDIN_FILENO)) {
    auto news = control::decode<News>(*frame);
    const std::lock_guard lock(known.mutex);
    std::visit([](auto& each) { take_news(each); }, news);
  }
  remove_tree(plan.folder);
}

}  // namespace
}  // namespace belay::runtime::pmi::tool

int main() {
  namespace tool = belay::runtime::pmi::tool;
  const auto plan = isatty(STDIN_FILENO) ? std::nullopt : belay::control::receive_frame(STDIN_FILENO);
  if (!plan) {
    belay::report("this program is a part of Belay and does nothing by itself");
    return 2;
  }
  tool::serve_tools(belay::control::decode<tool::Plan>(*plan));
  _exit(0);
}
