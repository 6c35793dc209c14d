// belay doctor: checks a site from the bottom up, and stops at the first fault, since what lies above it would only
// show its symptoms. It uses the real runtime throughout, so what passes here works for `belay run`.
#include <unistd.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/path.h"
#include "base/program.h"
#include "base/split.h"
#include "base/version.h"
#include "cli/command.h"
#include "cli/doctor/probe.h"
#include "cli/doctor/trial.h"
#include "control/codec.h"
#include "runtime/launch/hosts/host_check.h"
#include "runtime/launch/net/handshake.h"
#include "runtime/launch/net/network.h"
#include "runtime/launch/system/text.h"

namespace belay::cli {
namespace {

// What the smallest program needs for each rank, with two checkpoints kept and one being written.
constexpr std::uint64_t kLeastRoomPerRank = std::uint64_t{16} << 20;
constexpr std::string_view kSelfTestPrefix = "belay-selftest ";

class Doctor {
 public:
  Doctor(runtime::RunRequest request, std::string program)
      : request_(std::move(request)), program_(std::move(program)) {
    // Of a job's options, only those that say where and how it runs are of use here.
    const runtime::Options given = request_.job.options;
    request_.job.options = {
        .mpi = given.mpi, .shm = given.shm, .hostfile = given.hostfile, .hosts = given.hosts, .method = given.method};
    request_.job.options.recovery = runtime::Recovery::kOff;
  }
  Doctor(const Doctor&) = delete;
  ~Doctor() {
    trial_.reset();
    if (!scratch_.empty()) remove_tree(scratch_);
  }

  int examine() {
    constexpr std::pair<const char*, std::string (Doctor::*)()> kLayers[] = {
        {"hosts", &Doctor::check_hosts},
        {"remote start", &Doctor::check_remote_start},
        {"Belay", &Doctor::check_belay},
        {"system", &Doctor::check_system},
        {"working directory", &Doctor::check_directory},
        {"program", &Doctor::check_program},
        {"libraries", &Doctor::check_libraries},
        {"job folder", &Doctor::check_folder},
        {"CPU features", &Doctor::check_cpu},
        {"MPI library", &Doctor::check_mpi},
        {"run", &Doctor::check_run},
        {"checkpoint", &Doctor::check_checkpoint},
        {"restart", &Doctor::check_restart}};
    for (const auto& [layer, check] : kLayers) {
      try {
        const std::string outcome = (this->*check)();
        if (!outcome.empty()) print(fmt::format("ok    {:<18} {}\n", layer, outcome));
        for (const std::string& note : std::exchange(notes_, {})) print(fmt::format("note  {:<18} {}\n", layer, note));
      } catch (const Failure& failure) {
        print(fmt::format("FAULT {}\n", layer));
        report(failure.what());
        return 1;
      }
    }
    print("All is well.\n");
    return 0;
  }

 private:
  using Layer = Finding ProbeReport::*;

  static void print(std::string_view text) { write_all(STDOUT_FILENO, text, "standard output"); }

  // With one rank on each host.
  runtime::RunRequest request_for(std::vector<std::string> arguments, int ranks) const {
    runtime::RunRequest request{.job = request_.job};
    request.job.programs = {{.arguments = std::move(arguments), .ranks = ranks}};
    request.job.options.per_host = 1;
    return request;
  }

  // Returns the value on the first host.
  const std::string& sound_everywhere(Layer layer) const {
    for (const ProbeReport& report : reports_) {
      if (!(report.*layer).fault.empty()) fail("{}: {}", hosts_[report.rank].name, (report.*layer).fault);
    }
    return (reports_[0].*layer).value;
  }

  void same_everywhere(Layer layer, const std::string& what) const {
    const std::string& first = sound_everywhere(layer);
    for (const ProbeReport& report : reports_) {
      if ((report.*layer).value == first) continue;
      fail("{}: {} differs from the one on {}; install the same on every host, or on a shared file system",
           hosts_[report.rank].name, what, hosts_[0].name);
    }
  }

  std::string name_hosts(int first, std::size_t count) const {
    return hosts_[first].name + (count > 1 ? fmt::format(" and {} more", count - 1) : "");
  }

  std::string check_hosts() {
    hosts_ = launch::choose_hosts(request_.job.options.hostfile, request_.job.options.hosts);
    return fmt::format("{}; {} slots", name_hosts(0, hosts_.size()), launch::total_slots(hosts_));
  }

  // Where the job's folder would be, so on the same file system.
  void make_scratch() {
    std::string base = absolute_path(request_.folder.empty() ? "." : request_.folder);
    while (!path_exists(base)) base = parent_path(base);
    std::string path = base + "/belay-doctor-XXXXXX";
    if (!mkdtemp(path.data())) {
      fail("{}: cannot write in {}: {}; give --dir a writable folder", launch::this_host(), base, errno_text(errno));
    }
    scratch_ = path;
    mark_ = launch::mark_folder(scratch_);
  }

  // Also gathers what the layers up to the MPI library look at.
  std::string check_remote_start() {
    try {
      make_scratch();
    } catch (const Failure& failure) {
      scratch_fault_ = failure.what();
    }
    const ProbeRequest question{request_.job.directory, program_, scratch_, mark_, request_.job.options.mpi};
    const int count = static_cast<int>(hosts_.size());
    runtime::RunRequest request =
        request_for({own_program(), "probe", launch::to_hex(control::encode(question))}, count);
    request.job.directory = "/";
    request.job.options.mpi = "auto";
    Trial trial(request);
    reports_.resize(count);
    for (int heard = 0; heard < count; ++heard) {
      ProbeReport report = control::decode<ProbeReport>(launch::from_hex(trial.await_line(kProbeReportPrefix)));
      reports_.at(report.rank) = std::move(report);
    }
    trial.finish();
    return "a daemon runs on every host and reaches its parent";
  }

  std::string check_belay() {
    same_everywhere(&ProbeReport::belay, own_program());
    return fmt::format("{}, version {}", own_program(), version());
  }

  std::string check_system() {
    std::map<std::string, std::vector<int>> hosts_with;
    for (const ProbeReport& report : reports_) {
      if (report.system != reports_[0].system) hosts_with["it is " + report.system].push_back(report.rank);
      for (const std::string& restriction : report.restrictions) hosts_with[restriction].push_back(report.rank);
    }
    for (const auto& [note, hosts] : hosts_with) notes_.push_back(name_hosts(hosts[0], hosts.size()) + ": " + note);
    return reports_[0].system;
  }

  std::string check_directory() { return sound_everywhere(&ProbeReport::directory); }

  std::string check_program() {
    same_everywhere(&ProbeReport::program, program_);
    return program_;
  }

  std::string check_libraries() {
    sound_everywhere(&ProbeReport::libraries);
    return program_.empty() ? "" : "all found";
  }

  std::string check_folder() {
    if (!scratch_fault_.empty()) fail("{}", scratch_fault_);
    const std::uint64_t room = std::stoull(sound_everywhere(&ProbeReport::folder));
    const std::uint64_t needed = kLeastRoomPerRank * launch::total_slots(hosts_);
    if (room < needed) {
      fail("{}: {} has {} MiB free, and even the smallest job here needs {}; make room, or give --dir another folder",
           hosts_[0].name, parent_path(scratch_), room >> 20, needed >> 20);
    }
    return fmt::format("{} is shared and writable, with {:.1f} GiB free", parent_path(scratch_),
                       double(room) / (1 << 30));
  }

  void check_cpu_covers(const ProbeReport& host, const ProbeReport& other) const {
    const std::vector<std::string_view> has = split(host.cpu.value, " ");
    std::string lacks;
    for (const std::string_view feature : split(other.cpu.value, " ")) {
      if (std::find(has.begin(), has.end(), feature) == has.end()) lacks += fmt::format(" {}", feature);
    }
    if (lacks.empty()) return;
    fail(
        "{0}: its CPU lacks{1}, so a rank saved on {2} could not restart there; give a job hosts of one kind, or hide "
        "each such feature with GLIBC_TUNABLES=glibc.cpu.hwcaps=-NAME",
        hosts_[host.rank].name, lacks, hosts_[other.rank].name);
  }

  std::string check_cpu() {
    for (const ProbeReport& report : reports_) {
      check_cpu_covers(report, reports_[0]);
      check_cpu_covers(reports_[0], report);
    }
    return "the same on every host";
  }

  std::string check_mpi() {
    const bool needed = hosts_.size() > 1 || launch::lower_case(request_.job.options.mpi) != "auto";
    if (needed) return sound_everywhere(&ProbeReport::mpi);
    const std::string& path = reports_[0].mpi.value;
    return "built-in shared memory" + (path.empty() ? "" : "; between hosts it would be " + path);
  }

  // The test program counts its steps in memory, and answers each with the count and a number drawn at its start.
  std::string step() {
    trial_->send("\n");
    return trial_->await_line(kSelfTestPrefix);
  }

  std::string check_run() {
    const int ranks = std::max(2, static_cast<int>(hosts_.size()));
    runtime::RunRequest request = request_for({helper_program("belay-selftest")}, ranks);
    request.folder = scratch_ + "/job";
    trial_.emplace(request);
    step();
    return fmt::format("{} ranks exchanged small and large messages", ranks);
  }

  std::string check_checkpoint() {
    Trial request({.words = {own_program(), "checkpoint", scratch_ + "/job", "--timeout", "60s"}});
    request.await_line("checkpoint ");
    request.finish();
    after_checkpoint_ = step();
    step();
    return "committed, and the job went on";
  }

  // A job that began afresh would have drawn another number, and one that never stopped would have counted further.
  std::string check_restart() {
    trial_.emplace(launch::Command{.words = {own_program(), "restart", scratch_ + "/job"}});
    if (const std::string repeated = step(); repeated != after_checkpoint_) {
      fail("the restarted job said '{}' where it had said '{}'; this is a fault in Belay, please report it", repeated,
           after_checkpoint_);
    }
    trial_->finish();
    return "killed two steps after the checkpoint, the job came back at it";
  }

  runtime::RunRequest request_;
  std::string program_;
  std::vector<launch::Host> hosts_;
  std::vector<ProbeReport> reports_;
  std::vector<std::string> notes_;  // on the current layer
  std::string scratch_;
  std::string scratch_fault_;
  std::string mark_;
  std::optional<Trial> trial_;
  std::string after_checkpoint_;
};

}  // namespace

Action define_doctor(Command& command) {
  auto request = std::make_shared<runtime::RunRequest>();
  auto words = std::make_shared<std::vector<std::string>>();
  add_run_options(command, *request);
  command.rest("PROGRAM", "a program to look for on every host, with its libraries; it is not run", *words);
  return [request, words] { return Doctor(std::move(*request), words->empty() ? "" : words->front()).examine(); };
}

}  // namespace belay::cli
