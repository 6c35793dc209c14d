#include "cli/doctor/probe.h"

#include <arch/cpu_features.h>
#include <arch/guest_switch.h>
#include <gnu/libc-version.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/program.h"
#include "base/restrictions.h"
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

std::string describe_system() {
  utsname names{};
  uname(&names);
  return fmt::format("Linux {}, glibc {}", names.release, gnu_get_libc_version());
}

std::vector<std::string> find_restrictions() {
  std::vector<std::string> found;
  if (const std::string obstacle = single_copy_obstacle(); !obstacle.empty()) {
    found.push_back(obstacle + ", so a long message moves only while both its ranks are inside MPI");
  }
  if (!arch::can_write_thread_pointer()) {
    found.emplace_back("the kernel does not allow FSGSBASE, so each call of an MPI library costs two system calls");
  }
  if (const std::string limit = address_limit(); !limit.empty()) {
    found.push_back(limit + ", which a rank's program, Belay and the MPI library must share");
  }
  return found;
}

ProbeReport probe_host(const ProbeRequest& request) {
  const std::vector<std::string> environment = launch::own_environment();
  ProbeReport report{.rank = launch::whole_number(launch::variable(control::kRankVariable)).value_or(0)};
  report.belay = finding_of([] { return launch::file_digest(own_program()); });
  report.directory = finding_of([&] { return launch::check_directory(request.directory), request.directory; });
  if (!request.program.empty()) {
    const auto path = [&] { return launch::find_program(request.program, request.directory, environment); };
    report.program = finding_of([&] { return launch::file_digest(path()); });
    report.libraries = finding_of([&] { return launch::check_libraries(path(), request.directory, environment), ""; });
  }
  report.folder = finding_of([&] { return probe_folder(request); });
  report.system = describe_system();
  report.restrictions = find_restrictions();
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
