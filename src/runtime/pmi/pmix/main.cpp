// belay-pmix: OpenPMIx's server for one world on one host. See pmix_messages.h.
#include <pmix.h>
#include <pmix_server.h>
#include <unistd.h>

#include <cstdlib>
#include <deque>
#include <mutex>
#include <utility>

#include "base/error.h"
#include "control/codec.h"
#include "control/socket.h"
#include "runtime/pmi/gate/gate.h"
#include "runtime/pmi/pmix/info_list.h"
#include "runtime/pmi/pmix_messages.h"

namespace belay::runtime::pmi {
namespace {

// Fences that wait for the other hosts. OpenPMIx adds them from its own thread.
struct Fence {
  pmix_modex_cbfunc_t done;
  void* context;
};
std::mutex fences_mutex;
std::deque<Fence> fences;

pmix_status_t on_fence(const pmix_proc_t*, std::size_t, const pmix_info_t*, std::size_t, char* data, std::size_t bytes,
                       pmix_modex_cbfunc_t done, void* context) {
  const std::lock_guard lock(fences_mutex);
  fences.push_back({done, context});
  return control::send_frame(STDIN_FILENO, {data, bytes}) ? PMIX_SUCCESS : PMIX_ERR_UNREACH;
}

void finish_fence(std::string data) {
  std::unique_lock lock(fences_mutex);
  const Fence fence = fences.at(0);
  fences.pop_front();
  lock.unlock();
  auto* kept = new std::string(std::move(data));
  fence.done(
      PMIX_SUCCESS, kept->data(), kept->size(), fence.context,
      [](void* erased) { delete static_cast<std::string*>(erased); }, kept);
}

// Names only tell hosts apart here, and real ones may fail at that once PMIx has cut off their domains.
std::string node_name(std::size_t host) { return fmt::format("host{}", host); }

void start_server(const PmixPlan& plan) {
  if (!gate_can_open()) {
    fail("its check of who connects, which needs the loopback interface and the kernel's tcp_diag module");
  }
  static pmix_server_module_t module{};
  module.fence_nb = on_fence;
  InfoList info;
  info.add(PMIX_SERVER_TMPDIR, plan.scratch);
  info.add(PMIX_SYSTEM_TMPDIR, plan.scratch);
  info.add(PMIX_HOSTNAME, node_name(plan.host));
  const pmix_data_array_t& array = info.finish();
  check(PMIx_server_init(&module, static_cast<pmix_info_t*>(array.array), array.size), "PMIx_server_init");
}

void register_world(const PmixPlan& plan) {
  std::string nodes;
  std::string processes;
  std::uint32_t size = 0;
  for (std::size_t host = 0; host < plan.ranks.size(); ++host) {
    nodes += (host == 0 ? "" : ",") + node_name(host);
    const char* separator = host == 0 ? "" : ";";
    for (const int rank : plan.ranks[host]) processes += fmt::format("{}{}", std::exchange(separator, ","), rank);
    size += plan.ranks[host].size();
  }
  InfoList info;
  info.add(PMIX_JOB_SIZE, size);
  info.add(PMIX_UNIV_SIZE, size);
  info.add(PMIX_MAX_PROCS, size);
  info.add(PMIX_NODE_MAP, nodes);
  info.add(PMIX_PROC_MAP, processes);
  info.add(PMIX_TMPDIR, plan.scratch);
  info.add(PMIX_NSDIR, plan.scratch);
  const pmix_data_array_t& array = info.finish();
  pmix_nspace_t name;
  PMIX_LOAD_NSPACE(name, plan.name.c_str());
  check(PMIx_server_register_nspace(name, static_cast<int>(plan.ranks[plan.host].size()),
                                    static_cast<pmix_info_t*>(array.array), array.size, nullptr, nullptr),
        "PMIx_server_register_nspace");
}

std::vector<std::string> register_rank(const PmixPlan& plan, int rank) {
  pmix_proc_t process;
  PMIX_LOAD_PROCID(&process, plan.name.c_str(), rank);
  check(PMIx_server_register_client(&process, geteuid(), getegid(), nullptr, nullptr, nullptr),
        "PMIx_server_register_client");
  char** entries = nullptr;
  check(PMIx_server_setup_fork(&process, &entries), "PMIx_server_setup_fork");
  std::vector<std::string> environment;
  for (char** entry = entries; *entry != nullptr; ++entry) environment.emplace_back(*entry);
  PMIX_ARGV_FREE(entries);
  return environment;
}

void serve(const PmixPlan& plan) {
  PmixSeats seats;
  try {
    start_server(plan);
    register_world(plan);
    for (const int rank : plan.ranks[plan.host]) seats.environments.push_back(register_rank(plan, rank));
  } catch (const Failure& failure) {
    seats.error = failure.what();
  }
  control::send_frame(STDIN_FILENO, control::encode(seats));
  while (auto data = control::receive_frame(STDIN_FILENO)) finish_fence(std::move(*data));
}

}  // namespace
}  // namespace belay::runtime::pmi

int main() {
  using belay::runtime::pmi::PmixPlan;
  const auto plan = isatty(STDIN_FILENO) ? std::nullopt : belay::control::receive_frame(STDIN_FILENO);
  if (!plan) {
    belay::report("this program is a part of Belay and does nothing by itself");
    return 2;
  }
  belay::runtime::pmi::serve(belay::control::decode<PmixPlan>(*plan));
  _exit(0);  // its files are in the scratch folder, so there is nothing to finalize
}
