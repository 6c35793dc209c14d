#include "mpi/coll/call.h"

#include <algorithm>
#include <vector>

#include "mpi/core/engine.h"
#include "mpi/core/process.h"

namespace belay::mpi::coll {
namespace {

bool job_started_on_one_host() {
  static const bool one_host = std::ranges::count(process.first_hosts, process.first_hosts[0]) == process.size;
  return one_host;
}

}  // namespace

void CachedShape::make(Comm& comm) {
  const int first_peer = comm.inter() ? comm.peer_count() : 0;
  if (job_started_on_one_host()) {
    comm.collectives = std::make_unique<CachedShape>(comm.size(), comm.rank(), first_peer, process.first_crowded);
    return;
  }
  std::vector<int> hosts = comm.group().job_ranks();
  for (int& entry : hosts) entry = process.first_hosts[entry];
  comm.collectives = std::make_unique<CachedShape>(hosts, comm.rank(), first_peer, process.first_crowded);
}

void check_hints(MPI_Info info) {
  const auto name = reinterpret_cast<std::uintptr_t>(info);
  if (info != MPI_INFO_NULL && !handles.find(name, Kind::info)) bad_handle(Kind::info, name);
}

inline int Call::job_rank(int peer) const {
  const int peers = comm_->peer_count();
  if (peer >= peers) [[unlikely]]
    return comm_->group().job_rank(peer - peers);
  return comm_->job_rank_of_peer(peer);
}

[[gnu::always_inline]] inline void Call::perform_send(int peer, const Buffer& buffer,
                                                      std::optional<channel::Number> number) {
  const int peers = comm_->peer_count();
  const channel::Envelope envelope{comm_->context() + kCollectiveContext, tag_,
                                   peer < peers ? comm_->rank() : peers + comm_->rank()};
  const int to = job_rank(peer);
  if (number || !engine.endpoint->send_now(to, envelope, buffer)) send_later(to, envelope, buffer, number);
}

[[gnu::noinline]] void Call::send_later(int job_rank, const channel::Envelope& envelope, const Buffer& buffer,
                                        std::optional<channel::Number> number) {
  channel::Send& send = workspace_->sends.add();
  send.buffer = buffer;
  send.envelope = envelope;
  send.listener = listener_;
  send.peer = job_rank;
  send.numbered = number.has_value();
  send.number = number.value_or(0);
  start(send);
}

inline void Call::post(Incoming& receive, int peer, const Buffer& buffer) {
  receive.buffer = buffer;
  receive.envelope = {comm_->context() + kCollectiveContext, tag_, peer};
  receive.listener = listener_;
  start(receive);
}

inline void Call::perform_receive(int peer, const Buffer& buffer) { post(workspace_->receives.add(), peer, buffer); }

inline void Call::perform_receive_combined(int peer, Side theirs, const std::byte* own, std::byte* out,
                                           std::size_t count) {
  Incoming& receive = workspace_->receives.add();
  const PreparedReduction& reduction = workspace_->reduction;
  receive.combiner.reduction = &reduction;
  receive.combiner.theirs = theirs;
  receive.combiner.own = reduction.buffer(own, count).base;
  Buffer buffer = reduction.buffer(out, count);
  buffer.layout = &receive.combiner;
  post(receive, peer, buffer);
}

inline void Call::perform_copy(const Buffer& from, const Buffer& to) {
  if (from.bytes > to.bytes) [[unlikely]]
    truncation_ = {from.bytes, to.bytes};
  mpi::copy(from, to);
}

void Call::perform_reduce(const algorithm::Operands& operands) {
  if (operands.count == 0) return;
  const PreparedReduction& reduction = workspace_->reduction;
  reduction.op->reduce(operands.left, operands.right, operands.out, static_cast<MPI_Count>(operands.count),
                       *reduction.type);
}

inline bool Call::receives_done() {
  return workspace_->receives.settle([&](const Incoming& receive) {
    if (receive.truncated()) [[unlikely]]
      truncation_ = {receive.message_bytes, receive.buffer.bytes};
  });
}

inline bool Call::all_done() {
  return receives_done() && workspace_->sends.settle([](const channel::Send&) {});
}

std::string Call::take_truncation() {
  const Truncation cut = std::exchange(truncation_, {});
  return fmt::format("{} bytes were sent where this rank has room for {}; the ranks' counts and datatypes must agree",
                     cut.offered, cut.room);
}

// Blocking calls.

void BlockingCall::report_truncation() { error(MPI_ERR_TRUNCATE, "{}", take_truncation()); }

void BlockingCall::start_send(int peer, const Buffer& buffer) { perform_send(peer, buffer, std::nullopt); }
void BlockingCall::start_receive(int peer, const Buffer& buffer) { perform_receive(peer, buffer); }
void BlockingCall::copy_now(const Buffer& from, const Buffer& to) { perform_copy(from, to); }
void BlockingCall::reduce(const algorithm::Operands& operands) { perform_reduce(operands); }

void BlockingCall::receive_combined(int peer, Side theirs, const std::byte* own, std::byte* out, std::size_t count) {
  perform_receive_combined(peer, theirs, own, out, count);
}

void BlockingCall::await_receives() {
  wait_until([&] { return receives_done(); });
}

void BlockingCall::await_all() {
  if (workspace_->idle()) return;
  wait_until([&] { return all_done(); });
}

// Nonblocking and persistent calls.

BackgroundCall::BackgroundCall(Comm& comm, Use use)
    : Request(comm.name()),
      Call(comm, kBlockingTags + (use == Use::persistent ? kNonblockingTags : 0) +
                     comm.next_background_tag() % kNonblockingTags) {
  listener_ = this;
}

inline Step& BackgroundCall::record(Step::Kind kind, int peer) { return workspace_->steps.emplace_back(kind, peer); }

void BackgroundCall::start_send(int peer, const Buffer& buffer) { record(Step::Kind::send, peer).from = buffer; }
void BackgroundCall::start_receive(int peer, const Buffer& buffer) { record(Step::Kind::receive, peer).to = buffer; }
void BackgroundCall::reduce(const algorithm::Operands& operands) { record(Step::Kind::reduce).operands = operands; }
void BackgroundCall::await_receives() { record(Step::Kind::await_receives); }

void BackgroundCall::await_all() {
  const std::vector<Step>& steps = workspace_->steps;
  if (!steps.empty() && steps.back().kind != Step::Kind::await_all) record(Step::Kind::await_all);
}

void BackgroundCall::receive_combined(int peer, Side theirs, const std::byte* own, std::byte* out, std::size_t count) {
  Step& step = record(Step::Kind::receive_combined, peer);
  step.theirs = theirs;
  step.operands = {own, nullptr, out, count};
}

void BackgroundCall::copy_now(const Buffer& from, const Buffer& to) {
  Step& step = record(Step::Kind::copy);
  step.from = from;
  step.to = to;
}

[[gnu::always_inline]] inline bool BackgroundCall::perform(const Step& step, bool numbered) {
  switch (step.kind) {
    case Step::Kind::send:
      perform_send(step.peer, step.from, numbered ? std::optional(step.number) : std::nullopt);
      break;
    case Step::Kind::receive: perform_receive(step.peer, step.to); break;
    case Step::Kind::receive_combined:
      perform_receive_combined(step.peer, step.theirs, step.operands.left, step.operands.out, step.operands.count);
      break;
    case Step::Kind::await_receives: return receives_done();
    case Step::Kind::await_all: return all_done();
    case Step::Kind::copy: perform_copy(step.from, step.to); break;
    case Step::Kind::reduce: perform_reduce(step.operands); break;
  }
  return true;
}

// The steps before the first await belong to the program's call, so their sends are numbered as any other. When the
// rest leave depends on timing, so theirs are reserved now.
void BackgroundCall::begin() {
  std::vector<Step>& steps = workspace_->steps;
  const auto awaits = [](const Step& step) {
    return step.kind == Step::Kind::await_receives || step.kind == Step::Kind::await_all;
  };
  running_ = true;
  for (next_step_ = 0; next_step_ < steps.size() && !awaits(steps[next_step_]); ++next_step_) {
    perform(steps[next_step_], false);
  }
  for (Step& step : std::span(steps).subspan(next_step_)) {
    if (step.kind == Step::Kind::send) step.number = reserve_numbers(job_rank(step.peer));
  }
  running_ = false;
  run();
}

void BackgroundCall::run() {
  // While a user's operation runs, another thread may come here.
  if (running_ || state() != State::active) return;
  running_ = true;
  const std::vector<Step>& steps = workspace_->steps;
  while (next_step_ < steps.size() && perform(steps[next_step_], true)) ++next_step_;
  running_ = false;
  if (next_step_ < steps.size() || !all_done()) return;
  if (truncated()) [[unlikely]]
    return complete_with_error(MPI_ERR_TRUNCATE, take_truncation());
  complete();
}

}  // namespace belay::mpi::coll
