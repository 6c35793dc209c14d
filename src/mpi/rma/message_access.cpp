#include "mpi/rma/message_access.h"

#include <algorithm>

#include "mpi/coll/coll.h"
#include "mpi/core/engine.h"

namespace belay::mpi::rma {
namespace {

// An origin that is this far ahead of a target waits for it, which bounds the memory of both.
constexpr std::size_t kMostUnconfirmed = 1 << 20;

// Up to this many ranks, a fence is one message to each, along with the operations. Beyond, it is a flush and a
// barrier.
constexpr int kMostRanksForDirectFence = 8;

// The lengths that the origin copies by itself. For shorter ones the system call costs more than a second copy, and a
// longer one would keep a checkpoint waiting.
constexpr std::size_t kShortestDirectCopy = 8 << 10;
constexpr std::size_t kLongestDirectCopy = 64 << 20;
// Between cores that share a cache messages are quicker, if the target attends. One that is passive may not.
constexpr std::size_t kShortestDirectCopyNearby = 128 << 10;

template <class T>
std::byte* write_value(std::byte* out, const T& value) {
  std::memcpy(out, &value, sizeof value);
  return out + sizeof value;
}

}  // namespace

MessageAccess::MessageAccess(Comm& comm, void* base)
    : comm_(comm),
      base_(static_cast<std::byte*>(base)),
      server_(courier_, base_, comm.size()),
      courier_(comm, server_, *this),
      targets_(comm.size()) {}

MessageAccess::Target& MessageAccess::use(int target) {
  Target& state = targets_[target];
  if (!std::exchange(state.listed, true)) busy_.push_back(target);
  return state;
}

void MessageAccess::write(int target, Record record) {
  use(target).unconfirmed += sizeof record;
  write_value(courier_.append(target, Stream::records, sizeof record), record);
}

void MessageAccess::open_epoch(int target, Record record) {
  write(target, record);
  targets_[target].located_at = 0;
}

void MessageAccess::ask(Target& state, Question question) {
  if (question.request) question.request->add_part();
  state.questions.push_back(std::move(question));
  ++state.asked;
}

std::size_t MessageAccess::read(int peer, std::span<const std::byte> bytes) {
  Target& state = targets_[peer];
  for (std::size_t done = 0; done < bytes.size();) {
    Question& question = state.questions[state.first_question];
    const std::size_t length = std::min(bytes.size() - done, question.buffer.bytes - state.answer_bytes);
    if (question.buffer.base || question.buffer.layout) question.buffer.write(state.answer_bytes, &bytes[done], length);
    done += length;
    state.answer_bytes += length;
    if (state.answer_bytes < question.buffer.bytes) break;
    if (question.request) question.request->finish_part();
    state.answer_bytes = 0;
    ++state.first_question;
    ++state.answered;
  }
  if (2 * state.first_question >= state.questions.size())
    state.questions.erase(state.questions.begin(), state.questions.begin() + std::exchange(state.first_question, 0));
  if (!state.deferred.empty() && state.answered >= state.located_at) {
    for (const Deferred& deferred : state.deferred) {
      copy_directly(state, deferred.transfer);
      if (deferred.request) deferred.request->finish_part();
    }
    state.deferred.clear();
    --deferring_targets_;
  }
  return bytes.size();
}

void MessageAccess::write_transfer(const Transfer& transfer, const Placement& placement) {
  const std::size_t length = sizeof(Record) + sizeof placement + placement.type_bytes + placement.inline_bytes();
  targets_[transfer.target].unconfirmed += length;
  std::byte* out = courier_.append(transfer.target, Stream::records, length);
  out = write_value(write_value(out, Record{Record::Kind::transfer}), placement);
  out = std::copy_n(description_.data(), placement.type_bytes, out);
  if (placement.is_long()) return;
  transfer.origin.read(0, out, transfer.origin.bytes);
  if (transfer.compare) std::memcpy(out + placement.bytes, transfer.compare, placement.bytes);
}

void MessageAccess::transfer(const Transfer& transfer) {
  const int target = transfer.target;
  if (target == comm_.rank()) return perform(transfer, base_);
  Target& state = use(target);
  if (locking_all_ && !std::exchange(state.locked_for_all, true)) {
    locked_for_all_.push_back(target);
    lock(target, LockType::shared);
  }
  suits_direct_copy(transfer) ? copy_when_located(state, transfer) : send_transfer(state, transfer);
  if (state.unconfirmed > kMostUnconfirmed) flush(target, Completion::at_target);
}

bool MessageAccess::suits_direct_copy(const Transfer& transfer) const {
  if (transfer.place.bytes < kShortestDirectCopy || transfer.place.bytes > kLongestDirectCopy) return false;
  if (transfer.action > Action::get || transfer.place.layout || transfer.origin.layout || transfer.result.layout)
    return false;
  const int peer = comm_.job_rank_of_peer(transfer.target);
  transport::Transport& transport = engine.endpoint->transport_to(peer);
  if (!transport.reaches(peer)) return false;
  return (passive_ && transfer.place.bytes >= kShortestDirectCopyNearby) || transport.is_far(peer);
}

void MessageAccess::copy_when_located(Target& state, const Transfer& transfer) {
  if (state.located_at == 0) {
    // Not counted as unconfirmed, since its own answer confirms it and all that opened the epoch.
    write_value(courier_.append(transfer.target, Stream::records, sizeof(Record)), Record{Record::Kind::locate});
    ask(state, {channel::Buffer::of(static_cast<const void*>(&state.memory), sizeof state.memory)});
    state.located_at = state.asked;
    courier_.push(transfer.target, Stream::records);
  }
  if (state.answered >= state.located_at) return copy_directly(state, transfer);
  if (transfer.request) transfer.request->add_part();
  if (state.deferred.empty()) ++deferring_targets_;
  state.deferred.push_back({transfer, transfer.request});
}

// The gate is held throughout, and no rank is saved while any holds its gate. So an image has all of a copy or none.
void MessageAccess::copy_directly(Target& state, const Transfer& transfer) {
  using Way = transport::Transport::Way;
  const bool putting = transfer.action == Action::put;
  const int peer = comm_.job_rank_of_peer(transfer.target);
  const auto there = reinterpret_cast<std::uintptr_t>(located(transfer.place, state.memory).base);
  const bool copied = engine.endpoint->transport_to(peer).copy(peer, putting ? Way::to_peer : Way::from_peer,
                                                               putting ? transfer.origin.base : transfer.result.base,
                                                               there, transfer.place.bytes);
  // A restart may have parted the two, and the kernel refuses some kinds of memory.
  if (!copied) send_transfer(use(transfer.target), transfer);
}

// Whatever ends an epoch or confirms its transfers must be written behind them.
void MessageAccess::await_deferred(int target) {
  const Target& state = targets_[target];
  wait_until([&] { return state.deferred.empty(); });
}

void MessageAccess::await_all_deferred() {
  wait_until([&] { return deferring_targets_ == 0; });
}

void MessageAccess::send_transfer(Target& state, const Transfer& transfer) {
  const int target = transfer.target;
  description_.clear();
  if (const Datatype* type = type_of(transfer.place)) type->serialise(description_);
  if (description_.size() > UINT32_MAX) error(MPI_ERR_TYPE, "the target's datatype has too many pieces");
  const Placement placement{
      .action = transfer.action,
      .op = static_cast<std::uint8_t>(transfer.op ? transfer.op->name() : 0),
      .element = static_cast<std::uint16_t>(transfer.element ? handle_value(transfer.element->definition().named) : 0),
      .type_bytes = static_cast<std::uint32_t>(description_.size()),
      .offset = reinterpret_cast<std::intptr_t>(transfer.place.base),
      .bytes = transfer.place.bytes};
  write_transfer(transfer, placement);

  if (placement.is_long()) {
    const Awaiting awaiting{state.pieces, transfer.request};
    if (placement.reads()) courier_.receive(target, Bulk::result, transfer.result, type_of(transfer.result), awaiting);
    courier_.push(target, Stream::records);
    if (placement.writes()) courier_.send(target, Bulk::operand, transfer.origin, awaiting);
  } else {
    if (placement.reads()) ask(state, {transfer.result, type_of(transfer.result), transfer.request});
    courier_.push_if_full(target, Stream::records);
  }
}

void MessageAccess::begin_flush(int target, Completion completion, Record last) {
  await_deferred(target);
  Target& state = targets_[target];
  const bool confirm = completion == Completion::at_target || state.unconfirmed > kMostUnconfirmed;
  if ((confirm && state.unconfirmed > 0) || last.kind == Record::Kind::unlock) {
    write(target, last);
    ask(state, {{nullptr, 1}});
    state.unconfirmed = 0;
  }
  state.awaited = state.asked;
  courier_.push(target, Stream::records);
}

void MessageAccess::await_busy_targets() {
  std::size_t next = 0;
  const auto all_settled = [&] {
    while (next < busy_.size() && targets_[busy_[next]].settled()) ++next;
    // Another thread may have shortened the list during the wait, so the end of it proves nothing.
    return next >= busy_.size() && std::ranges::all_of(busy_, [&](int target) { return targets_[target].settled(); });
  };
  wait_until(all_settled);
  std::erase_if(busy_, [&](int target) {
    Target& state = targets_[target];
    state.listed = state.unconfirmed > 0 || state.answered < state.asked;
    return !state.listed;
  });
}

void MessageAccess::flush(int target, Completion completion) {
  begin_flush(target, completion);
  const Target& state = targets_[target];
  wait_until([&] { return state.settled(); });
}

void MessageAccess::flush_all(Completion completion) {
  await_all_deferred();
  for (const int target : busy_) begin_flush(target, completion);
  await_busy_targets();
}

void MessageAccess::fence() {
  passive_ = false;
  if (comm_.size() > kMostRanksForDirectFence) {
    flush_all(Completion::at_target);
    return coll::barrier(comm_);
  }
  await_all_deferred();
  for (int target = 0; target < comm_.size(); ++target) {
    if (target == comm_.rank()) continue;
    open_epoch(target, {Record::Kind::fence});
    // No rank gets more than one fence ahead of another, so none needs to confirm.
    targets_[target].unconfirmed = 0;
  }
  flush_all(Completion::at_origin);
  wait_until([&] { return server_.end_fence(comm_.size() - 1); });
  courier_.hurry();
}

bool MessageAccess::end_exposure(std::size_t origins) {
  if (!server_.end_exposure(origins)) return false;
  courier_.hurry();
  return true;
}

void MessageAccess::start(std::span<const int> targets) {
  passive_ = false;
  for (const int target : targets) open_epoch(target, {Record::Kind::start});
}

void MessageAccess::complete(std::span<const int> targets) {
  for (const int target : targets) {
    await_deferred(target);
    write(target, {Record::Kind::complete});
    begin_flush(target, Completion::at_origin);
  }
  await_busy_targets();
  courier_.hurry();
}

void MessageAccess::lock(int target, LockType type) {
  passive_ = true;
  if (type == LockType::none) return;
  open_epoch(target, {Record::Kind::lock, type});
  // The program's own loads and stores follow, so this lock cannot be left for later.
  if (target == comm_.rank()) flush(target, Completion::at_target);
}

void MessageAccess::unlock(int target, LockType type) {
  if (type != LockType::none) begin_flush(target, Completion::at_target, {Record::Kind::unlock, type});
  flush(target, Completion::at_target);
}

void MessageAccess::lock_all(LockType type) {
  passive_ = true;
  if (type == LockType::none) return;
  locking_all_ = true;
  locked_for_all_.push_back(comm_.rank());
  lock(comm_.rank(), type);
}

void MessageAccess::unlock_all(LockType type) {
  for (const int target : locked_for_all_) {
    targets_[target].locked_for_all = false;
    begin_flush(target, Completion::at_target, {Record::Kind::unlock, type});
  }
  locked_for_all_.clear();
  locking_all_ = false;
  flush_all(Completion::at_target);
}

}  // namespace belay::mpi::rma
