#include "mpi/rma/server.h"

#include <algorithm>

namespace belay::mpi::rma {

// Receives a long operand by combining each piece into the window as it arrives.
class Server::Combiner final : public channel::Layout {
 public:
  Combiner(const Transfer& transfer, const channel::Buffer& target)
      : op_(*transfer.op), element_(transfer.element), target_(target), type_(type_of(target)) {
    if (transfer.action == Action::fetch_and_accumulate) before.resize(target.bytes);
  }

  void pack(const std::byte*, std::size_t, std::byte*, std::size_t) const override { BELAY_ASSERT(false); }

  // A piece may end inside an element, whose first bytes then wait for the next.
  void unpack(std::byte* /*base*/, std::size_t offset, const std::byte* in, std::size_t bytes) const override {
    const std::size_t unit = element_ ? element_->size() : 1;
    if (const std::size_t held = offset % unit) {
      const std::size_t taken = std::min(unit - held, bytes);
      std::memcpy(split_element_ + held, in, taken);
      if (held + taken == unit) apply(offset - held, split_element_, unit);
      offset += taken;
      in += taken;
      bytes -= taken;
    }
    const std::size_t whole = bytes - bytes % unit;
    apply(offset, in, whole);
    std::memcpy(split_element_, in + whole, bytes - whole);
  }

  int pieces = 0;
  mutable std::vector<std::byte> before;  // what a fetch returns

 private:
  void apply(std::size_t offset, const std::byte* in, std::size_t bytes) const {
    if (!before.empty()) target_.read(offset, before.data() + offset, bytes);
    combine(op_, element_, in, bytes, target_, offset);
  }

  const Op& op_;
  const Datatype* element_;
  channel::Buffer target_;
  Ref<const Datatype> type_;
  mutable std::byte split_element_[kLargestElement];
};

Server::Server(Courier& courier, std::byte* base, int size) : courier_(courier), base_(base), origins_(size) {}

Server::~Server() = default;

std::size_t Server::read(int peer, std::span<const std::byte> bytes) {
  Origin& origin = origins_[peer];
  std::size_t done = 0;
  while (bytes.size() - done >= sizeof(Record) && !origin.at_fence) {
    Record record{};
    std::memcpy(&record, bytes.data() + done, sizeof record);
    if (record.kind == Record::Kind::transfer) {
      const std::size_t length = serve_transfer(peer, origin, bytes.subspan(done + sizeof record));
      if (length == 0) break;
      done += length;
    } else if (!serve_synchronisation(peer, origin, record)) {
      break;
    }
    done += sizeof record;
  }
  return done;
}

const Datatype& Server::type_described(std::span<const std::byte> description) {
  if (!std::ranges::equal(description, last_description_)) {
    last_description_.assign(description.begin(), description.end());
    last_type_ = Datatype::deserialise(last_description_);
  }
  return *last_type_;
}

std::size_t Server::serve_transfer(int peer, Origin& origin, std::span<const std::byte> bytes) {
  Placement placement{};
  if (bytes.size() < sizeof placement) return 0;
  std::memcpy(&placement, bytes.data(), sizeof placement);
  const std::size_t operands_at = sizeof placement + placement.type_bytes;
  const std::size_t length = operands_at + placement.inline_bytes();
  if (bytes.size() < length) return 0;

  Transfer transfer{placement.action, peer, {reinterpret_cast<std::byte*>(placement.offset), placement.bytes}};
  if (placement.type_bytes != 0)
    transfer.place.layout = &type_described(bytes.subspan(sizeof placement, placement.type_bytes));
  transfer.op = static_cast<const Op*>(handles.find(placement.op));
  transfer.element = static_cast<const Datatype*>(handles.find(placement.element));
  if (placement.writes()) transfer.origin = channel::Buffer::of(bytes.data() + operands_at, placement.bytes);
  if (placement.is_long()) return serve_long(peer, origin, transfer) ? length : 0;

  if (placement.action == Action::compare_and_swap) transfer.compare = transfer.origin.base + placement.bytes;
  if (placement.reads()) transfer.result = {courier_.append(peer, Stream::answers, placement.bytes), placement.bytes};
  perform(transfer, base_);
  if (placement.reads()) courier_.push_if_full(peer, Stream::answers);
  return length;
}

bool Server::serve_long(int peer, Origin& origin, const Transfer& transfer) {
  const channel::Buffer target = located(transfer.place, base_);
  if (transfer.action == Action::put) {
    courier_.receive(peer, Bulk::operand, target, type_of(target), {origin.pieces});
    return true;
  }
  if (transfer.action == Action::get) {
    courier_.send(peer, Bulk::result, target, {origin.pieces});
    return true;
  }
  if (transfer.origin.bytes == 0) {
    // MPI_NO_OP. A copy made now sees no element half updated.
    std::vector<std::byte> snapshot(target.bytes);
    target.read(0, snapshot.data(), snapshot.size());
    courier_.send(peer, Bulk::result, std::move(snapshot), {origin.pieces});
    return true;
  }

  // An origin's accumulates are ordered, so its next record waits for all of this one.
  if (!origin.combiner) {
    origin.combiner = std::make_unique<Combiner>(transfer, target);
    courier_.receive(peer, Bulk::operand, {nullptr, target.bytes, origin.combiner.get()}, nullptr,
                     {origin.combiner->pieces});
  }
  if (origin.combiner->pieces > 0) return false;
  const std::unique_ptr<Combiner> finished = std::move(origin.combiner);
  if (!finished->before.empty()) courier_.send(peer, Bulk::result, std::move(finished->before), {origin.pieces});
  return true;
}

bool Server::acquire_lock(int peer, Origin& origin, LockType type) {
  const bool queued = origin.ticket.has_value();
  if (!queued) origin.ticket = lock_.request(type);
  if (!lock_.granted(*origin.ticket, type)) {
    if (!queued) lock_waiters_.push_back(peer);
    return false;
  }
  if (queued) std::erase(lock_waiters_, peer);
  origin.ticket.reset();
  return true;
}

bool Server::serve_synchronisation(int peer, Origin& origin, Record record) {
  if (record.kind == Record::Kind::lock) return acquire_lock(peer, origin, record.lock);
  if (record.kind == Record::Kind::start) return std::exchange(origin.exposed, false);
  if (record.kind == Record::Kind::locate) {
    std::memcpy(courier_.append(peer, Stream::answers, sizeof base_), static_cast<const void*>(&base_), sizeof base_);
    return true;
  }
  if (origin.pieces > 0) return false;
  switch (record.kind) {
    case Record::Kind::complete: ++completions_; break;
    case Record::Kind::fence:
      origin.at_fence = true;
      at_fence_.push_back(peer);
      break;
    case Record::Kind::unlock:
      lock_.release(record.lock);
      for (const int waiter : lock_waiters_) courier_.resume(waiter);
      [[fallthrough]];
    default: *courier_.append(peer, Stream::answers, 1) = std::byte{0};
  }
  return true;
}

void Server::expose(std::span<const int> origins) {
  for (const int peer : origins) {
    origins_[peer].exposed = true;
    courier_.resume(peer);
  }
}

bool Server::end_exposure(std::size_t origins) {
  if (completions_ < origins) return false;
  completions_ -= origins;
  return true;
}

bool Server::end_fence(std::size_t origins) {
  if (at_fence_.size() < origins) return false;
  for (const int peer : at_fence_) {
    origins_[peer].at_fence = false;
    courier_.resume(peer);
  }
  at_fence_.clear();
  return true;
}

}  // namespace belay::mpi::rma
