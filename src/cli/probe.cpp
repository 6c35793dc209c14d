#include "cli/probe.h"

#include <arch/cpu_features.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "cli/command.h"
#include "control/codec.h"
#include "control/rank_messages.h"
#include "runtime/launch/hosts/host_check.h"
#include "runtime/launch/net/handshake.h"
#include "runtime/launch/system/process.h"
#include "runtime/launch/system/text.h"
#include "runtime/pmi/library.h"

namespace belay::cli {
namespace {

Finding finding_of(const std::function<std::string()>& check) {
  try {
    return {.value = check()};
  } catch (const Failure& failure) {
    return {.fault = failure.what()};
  }
}

std::string probe_folder(const ProbeRequest& request) {
  launch::check_folder(request.folder, request.folder_mark);
  struct statvfs disk {};
  if (statvfs(request.folder.c_str(), &disk) != 0) fail_errno("cannot learn the free space in {}", request.folder);
  return std::to_string(disk.f_bavail * disk.f_frsize);
}

ProbeReport probe_host(const ProbeRequest& request) {
  const std::vector<std::string> environment = launch::own_environment();
  ProbeReport report{.rank = launch::whole_number(launch::variable(control::kRankVariable)).value_or(0)};
  report.belay = finding_of([] { return launch::file_digest(launch::own_program()); });
  report.directory = finding_of([&] { return launch::check_directory(request.directory), request.directory; });
  if (!request.program.empty()) {
    const auto path = [&] { return launch::find_program(request.program, request.directory, environment); };
    report.program = finding_of([&] { return launch::file_digest(path()); });
    report.libraries = finding_of([&] { return launch::check_libraries(path(), request.directory, environment), ""; });
  }
  report.folder = finding_of([&] { return probe_folder(request); });
  report.cpu.value = arch::cpu_features();
  report.mpi = finding_of([&] { return runtime::pmi::find_library(request.mpi, environment).path; });
  return report;
}

}  // namespace

Action define_probe(Command& command) {
  auto words = std::make_shared<std::vector<std::string>>();
  command.rest("REQUEST", "from belay doctor", *words);
  return [words] {
    if (words->size() != 1) fail("this command serves `belay doctor`; run that");
    const ProbeReport report = probe_host(control::decode<ProbeRequest>(launch::from_hex(words->front())));
    write_all(STDOUT_FILENO, fmt::format("{}{}\n", kProbeReportPrefix, launch::to_hex(control::encode(report))),
              "the report");
    return 0;
  };
}

}  // namespace belay::cli
