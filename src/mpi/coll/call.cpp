#include "mpi/coll/call.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "mpi/core/process.h"

namespace belay::mpi::coll {
namespace {

// A persistent call keeps its tag while the communicator's counter goes round, so it takes it from another range.
constexpr int kPersistentTags = 1 << 30;

int transient_tag(Comm& comm) { return comm.next_collective_tag() & (kPersistentTags - 1); }

struct CachedShape final : Extension {
  template <class... Args>
  explicit CachedShape(const Args&... arguments) : shape(arguments...) {}
  algorithm::Shape shape;
};

bool job_started_on_one_host() {
  static const bool one_host = std::ranges::count(process.first_hosts, process.first_hosts[0]) == process.size;
  return one_host;
}

[[gnu::noinline]] std::unique_ptr<Extension> find_shape(const Comm& comm) {
  const int first_peer = comm.inter() ? comm.peer_count() : 0;
  if (job_started_on_one_host()) {
    return std::make_unique<CachedShape>(comm.size(), comm.rank(), first_peer, process.first_crowded);
  }
  std::vector<int> hosts = comm.group().job_ranks();
  for (int& entry : hosts) entry = process.first_hosts[entry];
  return std::make_unique<CachedShape>(hosts, comm.rank(), first_peer, process.first_crowded);
}

}  // namespace

algorithm::Element element_of(const Datatype& type) {
  const bool contiguous = type.contiguous();
  return {static_cast<std::size_t>(type.size()), type.extent(), contiguous ? type.true_lower_bound() : 0,
          contiguous ? nullptr : &type};
}

void check_hints(MPI_Info info) {
  const auto name = reinterpret_cast<std::uintptr_t>(info);
  if (info != MPI_INFO_NULL && !handles.find(name, Kind::info)) bad_handle(Kind::info, name);
}

const algorithm::Shape& Call::shape() const {
  if (!comm_->collectives) [[unlikely]]
    comm_->collectives = find_shape(*comm_);
  return static_cast<const CachedShape&>(*comm_->collectives).shape;
}

algorithm::Reducer Call::use(MPI_Op handle, const Datatype& type) {
  op_ = &keep(Op::from(handle));
  op_->check(type);
  reduced_type_ = &type;
  // The pieces of a message must not cut an element.
  const bool streams = type.contiguous() && op_->packed_kernel(type) != nullptr &&
                       std::has_single_bit(static_cast<std::size_t>(type.element()->size()));
  reduction_ = {element_of(type), type.true_lower_bound(), type.true_extent(), op_->commutative(), streams};
  return {*this, reduction_};
}

int Call::job_rank(int peer) const {
  const int peers = comm_->peer_count();
  return peer < peers ? comm_->job_rank_of_peer(peer) : comm_->group().job_rank(peer - peers);
}

void Call::perform_send(int peer, const Buffer& buffer, std::optional<channel::Number> number) {
  const int peers = comm_->peer_count();
  const channel::Envelope envelope{comm_->context() + kCollectiveContext, tag_,
                                   peer < peers ? comm_->rank() : peers + comm_->rank()};
  if (!number && send_now(job_rank(peer), envelope, buffer)) return;
  channel::Send& send = workspace_->sends.add();
  send.buffer = buffer;
  send.envelope = envelope;
  send.listener = listener_;
  send.peer = job_rank(peer);
  send.numbered = number.has_value();
  send.number = number.value_or(0);
  start(send);
}

void Call::post(Incoming& receive, int peer, const Buffer& buffer) {
  receive.buffer = buffer;
  receive.envelope = {comm_->context() + kCollectiveContext, tag_, peer};
  receive.listener = listener_;
  start(receive);
}

void Call::perform_receive(int peer, const Buffer& buffer) { post(workspace_->receives.add(), peer, buffer); }

void Call::perform_receive_combined(int peer, Side theirs, const std::byte* own, std::byte* out, std::size_t count) {
  Incoming& receive = workspace_->receives.add();
  Combiner& combiner = receive.combiner;
  combiner.kernel = op_->packed_kernel(*reduced_type_);
  combiner.element_shift = std::countr_zero(static_cast<std::size_t>(reduced_type_->element()->size()));
  combiner.theirs = theirs;
  combiner.own = reduction_.buffer(own, count).base;
  Buffer buffer = reduction_.buffer(out, count);
  buffer.layout = &combiner;
  post(receive, peer, buffer);
}

void Call::perform_copy(const Buffer& from, const Buffer& to) {
  if (from.bytes > to.bytes) [[unlikely]]
    truncation_ = {from.bytes, to.bytes};
  mpi::copy(from, to);
}

void Call::perform_reduce(const algorithm::Operands& operands) {
  if (operands.count == 0) return;
  op_->reduce(operands.left, operands.right, operands.out, static_cast<MPI_Count>(operands.count), *reduced_type_);
}

bool Call::receives_done() {
  return workspace_->receives.settle([&](const Incoming& receive) {
    if (receive.truncated()) [[unlikely]]
      truncation_ = {receive.message_bytes, receive.buffer.bytes};
  });
}

bool Call::all_done() {
  return receives_done() && workspace_->sends.settle([](const channel::Send&) {});
}

std::string Call::take_truncation() {
  const Truncation cut = std::exchange(truncation_, {});
  return fmt::format("{} bytes were sent where this rank has room for {}; the ranks' counts and datatypes must agree",
                     cut.offered, cut.room);
}

// Blocking calls.

BlockingCall::BlockingCall(Comm& comm) : Call(comm, transient_tag(comm)) {}

void BlockingCall::finish() {
  await_all();
  if (truncated()) [[unlikely]]
    error(MPI_ERR_TRUNCATE, "{}", take_truncation());
}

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
  if (workspace_->sends.empty() && workspace_->receives.empty()) return;
  wait_until([&] { return all_done(); });
}

// Nonblocking and persistent calls.

BackgroundCall::BackgroundCall(Comm& comm, Use use)
    : Request(comm.name()), Call(comm, transient_tag(comm) | (use == Use::persistent ? kPersistentTags : 0)) {
  listener_ = this;
}

void BackgroundCall::start_send(int peer, const Buffer& buffer) {
  workspace_->steps.push_back({.kind = Step::Kind::send, .peer = peer, .from = buffer});
}

void BackgroundCall::start_receive(int peer, const Buffer& buffer) {
  workspace_->steps.push_back({.kind = Step::Kind::receive, .peer = peer, .to = buffer});
}

void BackgroundCall::receive_combined(int peer, Side theirs, const std::byte* own, std::byte* out, std::size_t count) {
  workspace_->steps.push_back(
      {.kind = Step::Kind::receive_combined, .theirs = theirs, .peer = peer, .operands = {own, nullptr, out, count}});
}

void BackgroundCall::await_receives() { workspace_->steps.push_back({.kind = Step::Kind::await_receives}); }

void BackgroundCall::await_all() {
  std::vector<Step>& steps = workspace_->steps;
  if (!steps.empty() && steps.back().kind != Step::Kind::await_all) steps.push_back({.kind = Step::Kind::await_all});
}

void BackgroundCall::copy_now(const Buffer& from, const Buffer& to) {
  workspace_->steps.push_back({.kind = Step::Kind::copy, .from = from, .to = to});
}

void BackgroundCall::reduce(const algorithm::Operands& operands) {
  workspace_->steps.push_back({.kind = Step::Kind::reduce, .operands = operands});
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

bool BackgroundCall::perform(const Step& step, bool numbered) {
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

}  // namespace belay::mpi::coll
