#include "runtime/launch/launch_name.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "base/fd.h"
#include "base/split.h"
#include "runtime/launch/system/process.h"
#include "runtime/launch/system/text.h"

namespace belay::launch {
namespace {

// One exchange of the PMI-1 wire protocol: a line each way.
std::string ask_pmi(const Fd& server, std::string_view request) {
  const Clock::time_point deadline = Clock::now() + std::chrono::seconds(60);
  write_all(server.get(), request, "to the launcher's PMI server");
  std::string answer;
  for (char c; wait_for(server.get(), POLLIN, deadline) && read(server.get(), &c, 1) == 1; answer += c) {
    if (c == '\n') return answer;
  }
  fail("the launcher's PMI server does not answer; start the job with `belay run`");
}

std::string pmi_job_name() {
  const std::optional<int> number = whole_number(variable("PMI_FD"));
  if (!number) return "";
  const Fd server(*number);
  unsetenv("PMI_FD");
  ask_pmi(server, "cmd=init pmi_version=1 pmi_subversion=1\n");
  const std::string answer = ask_pmi(server, "cmd=get_my_kvsname\n");
  ask_pmi(server, "cmd=finalize\n");
  constexpr std::string_view kKey = "kvsname=";
  for (const std::string_view word : split(answer, " ")) {
    if (word.starts_with(kKey)) return std::string(word.substr(kKey.size()));
  }
  return "";
}

}  // namespace

std::string name_launch(const ForeignLaunch& launch) {
  std::string name = pmi_job_name();
  if (name.empty()) name = variable("PMIX_NAMESPACE");
  if (name.empty() && std::string_view(launch.launcher) == "srun") {
    name =
        fmt::format("{}.{}.{}", variable("SLURM_JOB_ID"), variable("SLURM_STEP_ID"), variable("SLURM_RESTART_COUNT"));
  }
  if (name.empty() || launch.size == 0) {
    fail("{} does not say which job this process belongs to; start the job with `belay run`", launch.launcher);
  }
  std::replace_if(
      name.begin(), name.end(), [](unsigned char c) { return !std::isalnum(c) && c != '.'; }, '-');
  constexpr std::size_t kLongestName = 200;
  return name.substr(0, kLongestName);
}

}  // namespace belay::launch
