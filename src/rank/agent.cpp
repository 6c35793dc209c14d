// The agent's life and its loop. agent_orders.cpp has what it does on each message.
#include "rank/agent.h"

#include <poll.h>
#include <pthread.h>
#include <stdio_ext.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>

#include "base/error.h"
#include "base/futex.h"
#include "mpi/core/engine.h"
#include "rank/fingerprint.h"
#include "snapshot/identity.h"

namespace belay::rank {
namespace {

constexpr std::int64_t kShortestPollPause = 10'000;
constexpr std::int64_t kLongestDrainPause = 1'000'000;
constexpr std::int64_t kLongestChorePause = 20'000'000;
constexpr std::int64_t kLongestIdleGap = 500'000'000;
constexpr int kMostChoreRounds = 256;

// Under other launchers a line shows when it is printed, and is not lost in a crash. The C library would buffer the
// daemon's pipe by the block.
void flush_output_by_lines() {
  struct stat output {};
  if (fstat(STDOUT_FILENO, &output) != 0 || !S_ISFIFO(output.st_mode) || __fbufsize(stdout) == 1) return;
  std::fflush(stdout);
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
}

}  // namespace

void Agent::join(const std::string& socket_name, int rank) {
  rank_ = rank;
  pid_ = snapshot::real_pid();
  daemon_.connect(socket_name);
  daemon_.send(hello());
  mpi::Gate::prepare();
  flush_output_by_lines();

  sigset_t all_signals;
  sigfillset(&all_signals);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setsigmask_np(&attributes, &all_signals);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_t thread{};
  const int error = pthread_create(
      &thread, &attributes, [](void* self) -> void* { static_cast<Agent*>(self)->serve(); }, this);
  pthread_attr_destroy(&attributes);
  if (error != 0) fail("cannot start Belay's thread (check `ulimit -u` and `ulimit -v`): {}", errno_text(error));
  snapshot::set_up();

  const mpi::Outside outside;
  while (admitted_.load() == 0) futex_wait(admitted_, 0, 1'000'000'000);
}

control::Hello Agent::hello() {
  return {.rank = rank_,
          .restored = just_restored_,
          .events = event_position(),
          .layout = publish_layout(),
          .fingerprint = fingerprint()};
}

void Agent::run_alone() {
  pid_ = snapshot::real_pid();
  learn_layout({.hosts = {0}});
  endpoint_->attach({1, hosts_});
  endpoint_->resume();
  all_have_left_ = true;
}

void Agent::leave() {
  if (!std::exchange(leaving_, true) && daemon_.connected()) daemon_.send(control::Finalizing{});
  mpi::wait_until([&] { return all_have_left_.load(); });
}

bool Agent::is_rank() const { return pid_ == snapshot::real_pid(); }

std::string Agent::backend_name() const { return backend() ? backend()->library() : ""; }

void Agent::serve() {
  arch::syscall(SYS_prctl, PR_SET_NAME, "belay-agent");
  mpi::gate.close();
  try {
    for (;;) wait_for_work();
  } catch (const std::exception& failure) {
    daemon_.send(control::Abort{1, fmt::format("rank {}: {}", rank_, failure.what())});
    for (Fd unused;;) daemon_.receive(unused);
  }
}

void Agent::wait_for_work() {
  const bool draining = state_ == State::draining || state_ == State::quiet;
  const bool has_chores = state_ == State::running && (recovery_ || backend());
  const std::int64_t longest = draining ? kLongestDrainPause : kLongestChorePause;
  pause_between_polls_ = draining && drain() ? 0 : std::clamp(2 * pause_between_polls_, kShortestPollPause, longest);

  pollfd sources[] = {
      {daemon_.fd(), POLLIN, 0},
      {writer_ ? writer_->fd() : -1, POLLIN, 0},
      {backend() && !backend_loss_reported_ ? backend()->guest().lost_descriptor() : -1, POLLIN, 0},
  };
  timespec timeout{0, pause_between_polls_};
  arch::syscall(SYS_ppoll, sources, std::size(sources), draining || has_chores ? &timeout : nullptr, nullptr, 0);

  if (sources[1].revents != 0) return report_image();
  if (sources[2].revents != 0) return report_backend_loss();
  if (sources[0].revents != 0) {
    pause_between_polls_ = 0;
    std::visit([this](const auto& order) { obey(order); }, daemon_.receive(descriptor_));
  } else if (has_chores) {
    do_chores();
  }
}

bool Agent::drain() {
  bool moved = false;
  for (int round = 0; round < kMostChoreRounds && endpoint_->poll(); ++round) moved = true;
  if (state_ == State::draining && endpoint_->quiet()) {
    state_ = State::quiet;
    daemon_.send(control::Quiet{});
  }
  return moved;
}

// Moves what would otherwise wait for the application's next call: frames that a backend still holds, and a
// recovering peer's messages from the log.
void Agent::do_chores() {
  const Seen before = seen_;
  seen_.rounds = mpi::engine.rounds.load(std::memory_order_relaxed);
  seen_.idle_rounds = mpi::engine.idle_rounds.load(std::memory_order_relaxed);
  if (seen_.idle_rounds != before.idle_rounds) seen_.last_idle = mpi::steady_nanoseconds();
  if (recovery_) recovery_->publish_log_size();
  const bool application_polls = seen_.rounds != before.rounds;
  if (application_polls && !(recovery_ && recovery_->replaying())) return;

  mpi::gate.close();
  bool moved = false;
  if (recovery_ || endpoint_->has_chores()) {
    for (int round = 0; round < kMostChoreRounds && endpoint_->poll(); ++round) moved = true;
  }
  if (moved) pause_between_polls_ = 0;
  seen_.messages = endpoint_->statistics().messages_received + endpoint_->statistics().messages_sent;
  // A thread that waits wakes now and then, so a look that finds no round may still have found it waiting.
  if (recovery_) {
    const bool arrived = moved || seen_.messages != before.messages;
    const bool computing = mpi::steady_nanoseconds() - seen_.last_idle > kLongestIdleGap;
    recovery_->watch_replay(!arrived && !computing);
  }
  if (moved) mpi::engine.doorbell->ring();
  mpi::gate.open();
}

void Agent::report_image() {
  control::Written written;
  try {
    written.bytes = writer_->result();
  } catch (const Failure& failure) {
    written.error = failure.what();
  }
  writer_.reset();
  daemon_.send(written);
}

void Agent::report_backend_loss() {
  backend_loss_reported_ = true;
  daemon_.send(control::BackendLost{fmt::format("{} {}", backend()->library(), backend()->guest().why_lost())});
}

}  // namespace belay::rank
