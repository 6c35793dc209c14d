// What the MPI core asks of whatever runs it: see mpi/core/process.h.
#include <pthread.h>

#include <cstdio>
#include <cstdlib>

#include "base/error.h"
#include "base/foreign_launcher.h"
#include "base/futex.h"
#include "mpi/core/engine.h"
#include "mpi/core/process.h"
#include "rank/agent.h"
#include "rank/sigterm.h"
#include "snapshot/identity.h"

namespace belay::mpi {
namespace {

// Never destroyed: exit handlers may call MPI.
rank::Agent* agent = nullptr;

// glibc keeps freed memory only up to twice the largest mapped block that has been freed (mallopt(3),
// M_MMAP_THRESHOLD). Other MPI libraries use the program's heap and so raise that. Without it, a program that allocates
// its buffers at each step faults their pages in each time. This changes nothing if the user has set a threshold.
void raise_malloc_thresholds() {
  void* volatile block = std::malloc(8 << 20);
  std::free(block);
}

void on_program_exit(int status, void* /*unused*/) {
  if (!agent->is_rank() || agent->has_left()) return;
  if (process.initialised) return agent->daemon().send(control::Exiting{status});
  // It used only sessions, and another could have begun at any time until now.
  gate.enter("exit");
  agent->leave();
  gate.leave();
}

// Programs send timings to each other, so a replay must see the clocks as they were. Only the thread that calls MPI
// reads them in an order that can be repeated.
std::uintptr_t recorded_thread = 0;

std::int64_t recorded_reading(int clock, std::int64_t now) {
  if (arch::thread_pointer() != recorded_thread || gate.held_by_caller()) return now;
  gate.enter("a clock");
  const std::uint64_t reading = engine.endpoint->events()->read_clock(clock, now);
  gate.leave();
  return static_cast<std::int64_t>(reading);
}

}  // namespace

void join_job() {
  if (agent) return;
  raise_malloc_thresholds();
  auto made = std::make_unique<rank::Agent>();
  rank::publish_plugin();
  const char* socket_name = std::getenv(control::kSocketVariable);
  const char* rank = std::getenv(control::kRankVariable);
  if (!socket_name || !rank) {
    if (const std::string refusal = foreign_launch_refusal(); !refusal.empty()) throw Failure(refusal);
    rank::publish_layout();
    made->run_alone();
    agent = made.release();
    return;
  }
  rank::shield_from_sigterm();
  rank::prepare_for_debuggers(made->daemon());
  made->join(socket_name, std::atoi(rank));
  agent = made.release();
  rank::prepare_for_stack_overflow();
  on_exit(on_program_exit, nullptr);
  if (!agent->recovery()) return;
  recorded_thread = arch::thread_pointer();
  snapshot::clock_filter = recorded_reading;
  pthread_atfork(nullptr, nullptr, [] { snapshot::clock_filter = nullptr; });
}

void leave_job() { agent->leave(); }

void abort_job(int status, std::string_view reason) {
  std::fflush(nullptr);
  if (agent && agent->is_rank() && agent->daemon().connected()) {
    rank::hold_if_wanted(reason.find(" called MPI_Abort ") != reason.npos ? control::kOnAbort : control::kOnError,
                         reason);
    agent->daemon().send(control::Abort{status, std::string(reason)});
    // The daemon ends this process.
    for (const std::atomic<std::uint32_t> never = 0;;) futex_wait(never, 0, 1'000'000'000);
  }
  report(reason);
  std::_Exit(status);
}

std::int64_t steady_nanoseconds() { return snapshot::monotonic_nanoseconds(); }

double wall_time() {
  std::uint64_t now = steady_nanoseconds();
  if (agent && agent->recovery()) now = engine.endpoint->events()->read_clock(CLOCK_MONOTONIC, now);
  return static_cast<double>(now) * 1e-9;
}

std::string backend_name() { return agent ? agent->backend_name() : ""; }

void note_unrepeatable(std::span<const int> peers, const char* reason) {
  if (agent->recovery() && !peers.empty()) agent->recovery()->note_unrepeatable(peers, reason);
}

void note_threads() {
  if (agent->recovery()) agent->recovery()->note_unrepeatable({}, "several of its threads call MPI");
}

std::unique_ptr<SharedRegion> SharedRegion::map(const std::string& key, std::size_t bytes, std::span<const int> members,
                                                std::size_t own_offset, std::size_t own_bytes) {
  return agent->regions().map(key, bytes, members, own_offset, own_bytes);
}

Counters counters() {
  if (!agent) return {};
  const channel::Endpoint& endpoint = *engine.endpoint;
  const channel::Statistics& statistics = endpoint.statistics();
  return {statistics.messages_sent,
          statistics.bytes_sent,
          statistics.messages_received,
          endpoint.matcher().receive_count(),
          endpoint.matcher().message_count(),
          endpoint.log_bytes(),
          agent->checkpoints(),
          agent->restarts()};
}

}  // namespace belay::mpi
