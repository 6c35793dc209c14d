#include "runtime/coordinator/coordinator.h"

#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "base/error.h"
#include "runtime/launch/hosts/host_check.h"
#include "runtime/launch/net/network.h"
#include "runtime/launch/system/text.h"

namespace belay::runtime {
namespace {

using std::chrono::milliseconds;
using Kind = Ending::Kind;

constexpr milliseconds kPromptDelay{200};

bool at_checkpoint(const Ending& ending) { return ending.kind == Kind::kStopped || ending.kind == Kind::kMoving; }

// A reader that has gone ends the job as it would end any program, without a word.
int status_for_lost_output(int error) { return error == EPIPE ? 128 + SIGPIPE : 1; }

}  // namespace

Coordinator::Coordinator(io::Loop& loop, Assignment assignment)
    : loop_(loop),
      assignment_(std::move(assignment)),
      desk_(loop, [this](const control::Command& command, const Desk::Respond& respond) { serve(command, respond); }),
      console_(loop, {.drained = [this] { session_->send_receipts(); },
                      .broken = [this](int error) { on_lost_output(error); }}),
      output_(assignment_.job.ranks(), assignment_.job.options.tag_output,
              [this](Stream stream, std::string_view bytes) { console_.print(stream, bytes); }),
      input_(loop,
             [this](Input input) {
               session_->root().send(state_.placement.at(state_.options.input_rank), std::move(input));
             }),
      archive_(loop, std::move(assignment_.holdings), assignment_.origin.from),
      debugging_(loop, assignment_.job, state_, assignment_.origin.from != kNoCheckpoint,
                 {.session = [this]() -> Session& { return *session_; },
                  .say = [this](const std::string& line) { say(line); },
                  .folder = [this] { return archive_.folder(); }}),
      prompts_(loop),
      progress_(loop),
      time_limit_(loop),
      status_retry_(loop) {
  adopt({assignment_.job.options, assignment_.site.hosts, assignment_.site.placement});
  state_.ranks.resize(state_.placement.size());
  state_.groups = assignment_.groups;
  state_.epoch = assignment_.epoch;
  if (assignment_.origin.from != kNoCheckpoint) continue_streams(assignment_.origin.from);
}

void Coordinator::adopt(Layout layout) {
  state_.options = std::move(layout.options);
  state_.hosts = std::move(layout.hosts);
  state_.placement = std::move(layout.placement);
  state_.lost_hosts.clear();
  state_.daemon_pids.clear();
  state_.fences.clear();
  for (JobState::Rank& rank : state_.ranks) rank.pid = 0;
  state_.phase = Phase::kStarting;
}

int Coordinator::run() {
  watch_signals();
  watch_time();
  if (archive_.exists()) open_folder();
  Ending ending = run_session();
  while (prepare_next_session(ending)) ending = run_session();
  session_.reset();
  if (assignment_.named_folder) ignore_preemption();
  ending_ = ending = finish_output(ending);
  conclude(ending);
  return ending.status;
}

Ending Coordinator::run_session() {
  session_.reset();
  ending_.reset();
  try {
    Session::Events events{.hear = [this](const News& news) { hear(news); },
                           .repaired = [this] { input_.repeat(); },
                           .can_take_output = [this] { return !console_.backlogged(); }};
    session_ = std::make_unique<Session>(loop_, state_, *this, assignment_.site.start_elsewhere, std::move(events));
    const bool many_hosts = session_->contact().address.port != 0;
    if (many_hosts && archive_.exists()) folder_mark_ = launch::mark_folder(archive_.folder());
    assignment_.job.options = state_.options;
    session_->supervisor().start({.job = assignment_.job,
                                  .settings = assignment_.site.ranks,
                                  .name = io::random_name(16),
                                  .folder = archive_.folder(),
                                  .folder_mark = folder_mark_,
                                  .stoppable = assignment_.named_folder,
                                  .many_hosts = many_hosts,
                                  .moved = assignment_.moved,
                                  .groups = state_.groups,
                                  .run = archive_.run(),
                                  .next_checkpoint = archive_.next_id()},
                                 assignment_.origin);
    if (stop_by_) session_->supervisor().stop_by(*stop_by_);
    while (!ending_) loop_.run();
    session_->dismiss();
  } catch (const Failure& failure) {
    say(failure.what());
    ending_ = {Kind::kFailed, 1};
  }
  return ending_.value();
}

void Coordinator::ended(Ending ending) {
  if (ending_) return;
  ending_ = ending;
  input_.stop();
  loop_.stop();
}

bool Coordinator::prepare_next_session(const Ending& ending) {
  if (interrupted_ || archive_.usable().empty()) return false;
  const Layout current{state_.options, state_.hosts, state_.placement};
  if (ending.kind == Kind::kMoving && move_) {
    move_->from = current;
    adopt(move_->to);
  } else if (ending.kind == Kind::kFailed && move_ && move_->from && move_->error.empty()) {
    move_->error = last_said_;
    say("the job goes back to the hosts that it had");
    adopt(*move_->from);
  } else if (ending.kind == Kind::kHostless && state_.options.recovery != Recovery::kOff && state_.hosts.size() == 1 &&
             launch::is_this_host(state_.hosts[0].name)) {
    // This host is plainly alive, so only its daemon was lost.
    say(fmt::format("the job goes back to checkpoint {}", archive_.newest()));
    ++state_.recoveries;
    state_.last_recovery = "the daemon died";
    for (JobState::Rank& rank : state_.ranks) rank = {0, rank.restarts + 1, state_.last_recovery};
    adopt(current);
  } else {
    return false;
  }
  assignment_.origin = {archive_.newest()};
  assignment_.site = {};
  return true;
}

Ending Coordinator::finish_output(const Ending& ending) {
  show_progress("");
  // A stopped job's unfinished lines are in its checkpoint, and are printed whole when it goes on.
  if (!at_checkpoint(ending)) output_.show_unfinished();
  if (ending.kind != Kind::kFinished) return ending;
  // No later launcher will print anything of a job that is recorded as finished.
  console_.flush();
  if (archive_.exists()) console_.note_error(Console::sync());
  const int error = console_.error();
  if (error == 0) return ending;
  if (error != EPIPE) say(lost_output(error));
  return {Kind::kFailed, ending.status != 0 ? ending.status : status_for_lost_output(error)};
}

void Coordinator::on_lost_output(int error) {
  interrupted_ = true;
  session_->supervisor().terminate(0, status_for_lost_output(error), error == EPIPE ? "" : lost_output(error));
}

void Coordinator::conclude(const Ending& ending) {
  final_state_ = at_checkpoint(ending)            ? store::State::kStopped
                 : ending.kind == Kind::kFinished ? store::State::kFinished
                                                  : store::State::kFailed;
  write_status(ending.kind == Kind::kFinished ? Durable::kYes : Durable::kNo);
  if (ending.kind != Kind::kFinished && !archive_.usable().empty()) {
    say(fmt::format("to go on from checkpoint {}: belay restart {}", archive_.newest(),
                    launch::shell_quote(archive_.folder())));
  }
  if (move_) move_->respond({.error = control::kJobHasEnded});
  for (const Desk::Respond& respond : waiting_for_end_) respond({.folder = archive_.folder()});
  archive_.remove_if_unused();
}

void Coordinator::hear(const News& news) {
  if (const auto* output = std::get_if<notice::Output>(&news)) {
    output_.add(output->rank, output->stream, output->bytes);
    if (output->bytes.ends_with('\n') || prompts_.pending()) return;
    prompts_.once(kPromptDelay, [this] { isatty(STDOUT_FILENO) ? output_.show_unfinished() : output_.show_prompts(); });
  } else if (const auto* taken = std::get_if<notice::InputTaken>(&news)) {
    input_.taken(taken->offset);
  } else if (const auto* held = std::get_if<notice::Held>(&news)) {
    debugging_.on_held(*held);
  } else if (std::holds_alternative<notice::Terminated>(news)) {
    on_terminate(SIGTERM);
  } else {
    session_->supervisor().hear(news);
  }
}

Duration Coordinator::now() { return std::chrono::duration_cast<Duration>(std::chrono::steady_clock::now() - began_); }

Services::Alarm Coordinator::set_alarm(Duration delay, Action action) {
  const Alarm alarm = ++last_alarm_;
  alarms_.try_emplace(alarm, loop_).first->second.once(delay, [this, alarm, action = std::move(action)] {
    alarms_.erase(alarm);
    action();
  });
  return alarm;
}

void Coordinator::say(const std::string& line) {
  last_said_ = line;
  console_.print(Stream::kErr, fmt::format("belay: {}\n", line));
}

void Coordinator::publish() {
  write_status(Durable::kNo);
  debugging_.review();
  if (state_.phase == Phase::kRunning || state_.phase == Phase::kEnding) show_progress("");
  if (state_.phase == Phase::kRecovering || state_.phase == Phase::kEnding) input_.stop();
  if (state_.phase == Phase::kRunning && move_ && move_->from) {
    move_->respond({.error = move_->error, .checkpoint = assignment_.origin.from, .folder = archive_.folder()});
    move_.reset();
  }
}

}  // namespace belay::runtime
