#include "runtime/coordinator/debugging.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/error.h"
#include "base/program.h"
#include "control/codec.h"
#include "debug/queries.h"
#include "debug/report.h"
#include "runtime/launch/system/text.h"

namespace belay::runtime {
namespace {

constexpr std::chrono::milliseconds kShortestWatchPeriod{2000};
constexpr std::chrono::milliseconds kLongestWatchPeriod{60'000};
constexpr std::chrono::seconds kNotifierPatience{5};
constexpr int kMostSummonsesTold = 8;
constexpr std::size_t kMostFindingsTold = 4;

const char* event_name(control::DebugEvent event) {
  return event == control::kOnCrash   ? "crash"
         : event == control::kOnError ? "error"
         : event == control::kOnAbort ? "abort"
                                      : "request";
}

std::string executable_of(const Job& job, int rank) {
  const Program& program = job.programs.at(job.program_of(rank));
  const std::string& typed = program.arguments.at(0);
  if (typed.starts_with('/') || typed.find('/') == std::string::npos) return typed;
  return job.directory_of(program) + "/" + typed;
}

}  // namespace

Debugging::Debugging(io::Loop& loop, Job& job, const JobState& state, bool restarting, Ports ports)
    : job_(job),
      state_(state),
      ports_(std::move(ports)),
      attach_watch_(loop, attach_requests_.read.get(), [this] { on_attach_request(); }),
      hold_limit_(loop),
      debugger_(loop),
      watch_(loop) {
  if (launched_by_tool_ && job.options.hold == Hold::kNone) job.options.hold = Hold::kExec;
  first_hold_ = restarting && job.options.hold != Hold::kNone ? Hold::kInit : job.options.hold;
  // Opening this opens the pipe, as a FIFO would; but only its owner can, and it leaves no file behind.
  debug::mpir::set_attach_fifo(fmt::format("/proc/{}/fd/{}", getpid(), attach_requests_.write.get()));
  if (job.options.pmix_tools) {
    pmix_tools_.emplace(loop,
                        PmixTools::Ports{.release = [this](const Ranks& ranks) { release(ranks); }, .say = ports_.say});
  }
}

Debugging::~Debugging() {
  const auto deadline = launch::Clock::now() + kNotifierPatience;
  for (launch::Process& notifier : notifiers_) notifier.wait_until(deadline);
  debug::mpir::set_table({});
}

std::string Debugging::command(const char* verb) const {
  return fmt::format("belay {} {}", verb, launch::shell_quote(ports_.folder()));
}

void Debugging::review() {
  const bool running = state_.phase == Phase::kRunning;
  const bool changed = fill_table();
  if ((first_hold_ == Hold::kExec && changed) || (first_hold_ == Hold::kInit && running)) {
    hold_at_start();
  } else if (changed && first_hold_ == Hold::kNone && debug::mpir::being_debugged()) {
    tell_tool();
  }
  if (!running) {
    watch_.cancel();
    hold_limit_.cancel();
    summonses_ = 0;
    deadlock_told_ = false;
  } else if (!watch_.pending() && !deadlock_told_) {
    watch_.once(watch_period_ = kShortestWatchPeriod, [this] { watch_for_deadlock(); });
  }
}

void Debugging::hold_at_start() {
  // The daemons stop new processes themselves.
  const bool at_exec = std::exchange(first_hold_, Hold::kNone) == Hold::kExec;
  if (!at_exec) root().tell(task::Signal{SIGSTOP});
  if (launched_by_tool_) {
    tell_tool();
    return release({});
  }
  if (pmix_tools_) pmix_tools_->held(kNoRank, at_exec ? "exec" : "init");
  const char* where = at_exec           ? "before their first instruction"
                      : state_.anchored ? "where they were saved"
                                        : "in MPI_Init";
  ports_.say(fmt::format("the ranks are held {}; attach with `{} --rank R`, and go on with `{}`", where,
                         command("debug"), command("release")));
}

void Debugging::release(const Ranks& ranks) {
  root().tell(task::Signal{SIGCONT}, ranks);
  if (pmix_tools_) pmix_tools_->released(ranks);
  if (!ranks.empty()) return;
  summonses_ = 0;
  if (!deadlock_told_) hold_limit_.cancel();
}

void Debugging::on_held(const notice::Held& held) {
  const bool all = held.all || state_.options.hold_all;
  if (all) root().tell(task::Signal{SIGSTOP});
  if (pmix_tools_) pmix_tools_->held(all ? kNoRank : held.rank, event_name(held.event));
  summon(event_name(held.event), held.rank, held.reason);
  if (hold_limit_.pending() || state_.options.hold_limit_ms == 0) return;
  hold_limit_.once(std::chrono::milliseconds(state_.options.hold_limit_ms), [this] {
    ports_.say("the hold has reached its --hold-limit, so the ranks are released");
    release({});
  });
}

void Debugging::summon(const char* event, int rank, const std::string& reason) {
  if (++summonses_ > kMostSummonsesTold) return;
  const std::string& host = state_.hosts.at(state_.placement.at(rank)).name;
  const int pid = state_.ranks.at(rank).pid;
  const std::string attach = fmt::format("{} --rank {}", command("debug"), rank);
  ports_.say(fmt::format("{}. It is held, as pid {} on {}; attach with `{}`, and go on with `{}`", reason, pid, host,
                         attach, command("release")));
  if (summonses_ > 1) return;

  launch::Command notifier{.words = {"/bin/sh", "-c", state_.options.notify}, .output = STDERR_FILENO};
  const auto set = [&](const char* name, const auto& value) {
    launch::set_variable(notifier.environment, fmt::format("BELAY_DEBUG_{}={}", name, value));
  };
  set("EVENT", event);
  set("REASON", reason);
  set("RANK", rank);
  set("HOST", host);
  set("PID", pid);
  set("DIR", ports_.folder());
  set("ATTACH", launch::shell_quote(own_program()) + attach.substr(attach.find(' ')));
  if (!state_.options.debugger.empty()) {
    debugger_.start(state_.options.debugger, notifier.environment, [this] {
      if (state_.phase == Phase::kRunning) release({});
    });
  }
  if (state_.options.notify.empty()) return;
  notifiers_.remove_if([](launch::Process& earlier) { return earlier.status().has_value(); });
  notifiers_.emplace_back(notifier);
}

std::optional<control::Reply> Debugging::serve(const control::command::Query& query) {
  if (query.topic == debug::kReleaseTopic) {
    release(control::decode<Ranks>(query.argument));
    return control::Reply{};
  }
  if (query.topic != debug::kAttachTopic) return std::nullopt;
  const launch::Host& host = state_.hosts.at(state_.placement.at(control::decode<int>(query.argument)));
  root().tell(task::Query{query.topic, query.argument});
  return control::Reply{.parts = {control::encode(state_.options.method), control::encode(host)}};
}

// Returns whether it has changed. A table is whole or stays as it was.
bool Debugging::fill_table() {
  if (std::ranges::count(state_.ranks, 0, &JobState::Rank::pid) != 0) return false;
  std::vector<debug::mpir::Process> table(state_.ranks.size());
  for (int rank = 0; rank < std::ssize(table); ++rank) {
    table[rank] = {state_.hosts.at(state_.placement[rank]).name, executable_of(job_, rank), state_.ranks[rank].pid};
  }
  if (table == table_) return false;
  debug::mpir::set_table(table);
  if (pmix_tools_) pmix_tools_->set_table(table);
  table_ = std::move(table);
  return true;
}

void Debugging::tell_tool() {
  if (const auto words = debug::mpir::tool_daemon(); !words.empty() && !std::exchange(tool_daemons_started_, true)) {
    root().tell(task::Query{debug::kToolTopic, control::encode(words)});
  }
  // The tool stops this process for as long as it likes.
  root().tell(task::Suspend{true});
  debug::mpir::announce_spawned();
  root().tell(task::Suspend{false});
}

void Debugging::on_attach_request() {
  char request = 0;
  if (read(attach_requests_.read.get(), &request, 1) != 1 || (request != 1 && request != '1') || table_.empty()) return;
  tool_daemons_started_ = false;
  tell_tool();
}

void Debugging::look(const std::function<void(debug::Look)>& then) {
  root().ask(task::Query{debug::kStateTopic}, {}, [this, then](const Answer& answer) {
    if (state_.phase == Phase::kRunning) then(debug::decode_look(answer.blobs, state_.ranks.size()));
  });
}

void Debugging::watch_for_deadlock() {
  root().ask(task::Query{debug::kBusyTopic}, {}, [this](const Answer& busy) {
    if (state_.phase != Phase::kRunning) return;
    // Whoever asked to be told of a hang wants to know of one among some ranks too.
    if (!busy.blobs.empty() && !(state_.options.debug_on & control::kOnHang)) {
      return watch_.once(watch_period_ = kShortestWatchPeriod, [this] { watch_for_deadlock(); });
    }
    look([this](const debug::Look& earlier) {
      watch_.once(debug::time_between_looks(true), [this, earlier] {
        look([this, earlier](debug::Look later) { judge(debug::analyse(earlier, std::move(later))); });
      });
    });
  });
}

void Debugging::judge(const debug::Analysis& analysis) {
  const bool wanted = state_.options.debug_on & control::kOnHang;
  if (analysis.deadlocked.size() < (wanted ? 1 : analysis.ranks.size())) {
    watch_period_ = std::min(watch_period_ * 5 / 4, kLongestWatchPeriod);
    return watch_.once(watch_period_, [this] { watch_for_deadlock(); });
  }
  if (std::exchange(deadlock_told_, true)) return;
  std::string text = debug::headline(analysis);
  for (std::size_t at = 0; at < std::min(analysis.findings.size(), kMostFindingsTold); ++at)
    text += "; " + analysis.findings[at].text;
  ports_.say(fmt::format("{}. The job is left running; `{}` shows more", text, command("why")));
  if (!wanted) return;
  const int rank = analysis.deadlocked.front();
  if (pmix_tools_) pmix_tools_->held(rank, "hang");
  summon("hang", rank, fmt::format("rank {} is deadlocked in {}", rank, analysis.ranks[rank].call));
  if (state_.options.hold_limit_ms == 0) return;
  hold_limit_.once(std::chrono::milliseconds(state_.options.hold_limit_ms), [this] {
    ports_.session().supervisor().terminate(0, 1, "the deadlock has reached its --hold-limit, so the job ends");
  });
}

}  // namespace belay::runtime
