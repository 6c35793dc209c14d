// Partitioned communication. Each matched pair of requests has a context of its own, in which every partition travels
// as one message, tagged with its index, as soon as it is ready. The two sides may cut the buffer differently, so the
// sender's first start tells the receiver its cut.
#include <climits>
#include <map>
#include <tuple>

#include "mpi/api.h"
#include "mpi/comm/context.h"
#include "mpi/core/engine.h"
#include "mpi/p2p/requests.h"

namespace belay::mpi {
namespace {

constexpr int kCutTag = INT_MAX;

struct Cut {
  std::uint64_t partitions = 0;
  std::uint64_t partition_bytes = 0;
};

// How many requests a communicator has had, by peer, tag and whether they send.
struct PairCounts final : Extension {
  std::map<std::tuple<int, int, bool>, std::uint32_t> made;
};

// Pairs match in the order in which each side made them. No two that one rank receives have the same context.
std::uint64_t pair_context(Comm& comm, int peer, int tag, bool sending) {
  if (!comm.partitioned) comm.partitioned = std::make_unique<PairCounts>();
  std::uint32_t& made = static_cast<PairCounts&>(*comm.partitioned).made[{peer, tag, sending}];
  const std::uint64_t pair = std::uint64_t{made++} << 32 | tag;
  const auto sender = static_cast<std::uint64_t>(sending ? comm.rank() : peer);
  return mix_context(mix_context(comm.context() + kPartitionedContext, pair), sender) + kPartitionedContext;
}

// A range of a buffer's packed form, as a buffer of its own.
class Slice final : public channel::Layout {
 public:
  channel::Buffer of(const channel::Buffer& whole, std::size_t offset, std::size_t bytes) {
    if (!whole.layout) return {whole.base + offset, bytes};
    layout_ = whole.layout;
    start_ = offset;
    return {whole.base, bytes, this};
  }
  void pack(const std::byte* base, std::size_t offset, std::byte* out, std::size_t bytes) const override {
    layout_->pack(base, start_ + offset, out, bytes);
  }
  void unpack(std::byte* base, std::size_t offset, const std::byte* in, std::size_t bytes) const override {
    layout_->unpack(base, start_ + offset, in, bytes);
  }

 private:
  const channel::Layout* layout_ = nullptr;
  std::size_t start_ = 0;
};

MPI_Count total_count(int partitions, MPI_Count count) {
  MPI_Count total = 0;
  if (partitions < 0) error(MPI_ERR_ARG, "the number of partitions is {}, but must not be negative", partitions);
  if (count < 0 || __builtin_mul_overflow(count, partitions, &total))
    error(MPI_ERR_COUNT, "the count {} is not valid", count);
  return total;
}

Cut cut_of(const channel::Buffer& buffer, int partitions) {
  return {static_cast<std::uint64_t>(partitions), partitions == 0 ? 0 : buffer.bytes / partitions};
}

void check_partition(const Request& request, int partition, const Cut& cut) {
  if (static_cast<std::uint64_t>(partition) < cut.partitions) return;
  throw Error(MPI_ERR_ARG, fmt::format("there is no partition {}; the request has {}", partition, cut.partitions),
              request.subject());
}

class PartitionedSend final : public Request, private channel::Listener {
 public:
  PartitionedSend(const Outgoing& outgoing, int partitions)
      : Request(outgoing.comm.name()),
        type_(outgoing.type),
        cut_(cut_of(outgoing.buffer, partitions)),
        parts_(partitions) {
    const std::uint64_t context = pair_context(outgoing.comm, outgoing.peer, outgoing.envelope.tag, true);
    const auto prepare = [&](channel::Send& send, int tag, const channel::Buffer& buffer) {
      outgoing.fill(send);
      send.envelope = {context, tag, outgoing.envelope.source};
      send.buffer = buffer;
      send.listener = this;
    };
    prepare(cut_send_, kCutTag, channel::Buffer::of(&cut_, sizeof cut_));
    for (int index = 0; index < partitions; ++index) {
      Part& part = parts_[index];
      prepare(part.send, index, part.slice.of(outgoing.buffer, index * cut_.partition_bytes, cut_.partition_bytes));
    }
  }

  void ready(int partition) {
    check_partition(*this, partition, cut_);
    Part& part = parts_[partition];
    if (state() != State::active || std::exchange(part.ready, true)) {
      throw Error(MPI_ERR_REQUEST,
                  fmt::format("partition {} is ready already, or the request is not started", partition), subject());
    }
    transmit(part.send);
  }

 private:
  struct Part {
    channel::Send send;
    Slice slice;
    bool ready = false;
  };

  void begin() override {
    for (Part& part : parts_) part.ready = false;
    pending_ = parts_.size() + 1;
    cut_send_.done ? on_done(cut_send_) : transmit(cut_send_);
  }
  void transmit(channel::Send& send) { send.peer == MPI_PROC_NULL ? on_done(send) : start(send); }
  void on_done(channel::Operation& /*operation*/) override {
    if (--pending_ == 0) complete();
  }

  Ref<Datatype> type_;
  Cut cut_;
  channel::Send cut_send_;
  std::vector<Part> parts_;
  std::size_t pending_ = 0;
};

class PartitionedReceive final : public Request, private Task {
 public:
  PartitionedReceive(const Incoming& incoming, int partitions)
      : Request(incoming.comm.name()),
        type_(incoming.type),
        buffer_(incoming.buffer),
        wanted_(incoming.envelope),
        own_cut_(cut_of(buffer_, partitions)) {
    cut_receive_.envelope = {pair_context(incoming.comm, wanted_.source, wanted_.tag, false), kCutTag, wanted_.source};
    cut_receive_.buffer = channel::Buffer::of(&senders_cut_, sizeof senders_cut_);
    cut_receive_.listener = this;
    claim_context(cut_receive_.envelope.context);
  }
  ~PartitionedReceive() override { release_context(cut_receive_.envelope.context); }

  bool arrived(int partition) {
    check_partition(*this, partition, own_cut_);
    if (state() == State::inactive) return true;
    const std::size_t first = partition * own_cut_.partition_bytes;
    return test_or_wait(Patience::test,
                        [&] { return state() != State::active || has_bytes(first, first + own_cut_.partition_bytes); });
  }

 private:
  struct Part {
    channel::Receive receive;
    Slice slice;
  };

  void begin() override {
    posted_ = false;
    if (wanted_.source == MPI_PROC_NULL) {
      outcome = kFromNobody;
      return complete();
    }
    cut_receive_.done ? run() : start(cut_receive_);
  }

  void run() override {
    const auto [count, bytes] = senders_cut_;
    parts_.resize(count);
    posted_ = true;
    pending_ = count + 1;
    for (std::size_t index = 0; index < count; ++index) {
      channel::Receive& receive = parts_[index].receive;
      const std::size_t offset = std::min(index * bytes, buffer_.bytes);
      receive.buffer = parts_[index].slice.of(buffer_, offset, std::min(bytes, buffer_.bytes - offset));
      receive.envelope = {cut_receive_.envelope.context, static_cast<int>(index), wanted_.source};
      receive.listener = this;
      start(receive);
    }
    count_arrival();
  }

  void on_done(channel::Operation& operation) override { &operation == &cut_receive_ ? wake() : count_arrival(); }

  void count_arrival() {
    if (--pending_ != 0) return;
    const std::size_t sent = senders_cut_.partitions * senders_cut_.partition_bytes;
    outcome = {wanted_.source, wanted_.tag, static_cast<std::int64_t>(std::min(sent, buffer_.bytes))};
    if (sent <= buffer_.bytes) return complete();
    complete_with_error(MPI_ERR_TRUNCATE,
                        fmt::format("{} bytes were sent, but the buffer holds only {}", sent, buffer_.bytes));
  }

  bool has_bytes(std::size_t first, std::size_t end) const {
    const std::size_t each = senders_cut_.partition_bytes;
    if (!posted_ || each == 0) return false;
    for (std::size_t index = first / each; index < parts_.size() && index * each < end; ++index) {
      if (!parts_[index].receive.done) return false;
    }
    return true;
  }

  Ref<Datatype> type_;
  channel::Buffer buffer_;
  channel::Envelope wanted_;
  Cut own_cut_;
  Cut senders_cut_;
  channel::Receive cut_receive_;
  std::vector<Part> parts_;
  bool posted_ = false;
  std::size_t pending_ = 0;
};

template <class T>
T& partitioned(MPI_Request handle, const char* maker) {
  Request& request = Request::from(handle);
  auto* found = dynamic_cast<T*>(&request);
  if (!found) throw Error(MPI_ERR_REQUEST, fmt::format("the request did not come from {}", maker), request.subject());
  return *found;
}

}  // namespace

void api::Psend_init(const void* buf, int partitions, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm comm, MPI_Info /*info*/, MPI_Request* request) {
  persist<PartitionedSend>(request, Outgoing(buf, total_count(partitions, count), datatype, dest, tag, comm),
                           partitions);
}

void api::Precv_init(void* buf, int partitions, MPI_Count count, MPI_Datatype datatype, int source, int tag,
                     MPI_Comm comm, MPI_Info /*info*/, MPI_Request* request) {
  const Incoming incoming(buf, total_count(partitions, count), datatype, source, tag, comm);
  if (source == MPI_ANY_SOURCE) error(MPI_ERR_RANK, "a partitioned receive cannot take MPI_ANY_SOURCE");
  if (tag == MPI_ANY_TAG) error(MPI_ERR_TAG, "a partitioned receive cannot take MPI_ANY_TAG");
  persist<PartitionedReceive>(request, incoming, partitions);
}

void api::Pready(int partition, MPI_Request request) { Pready_range(partition, partition, request); }

void api::Pready_range(int partition_low, int partition_high, MPI_Request request) {
  auto& send = partitioned<PartitionedSend>(request, "MPI_Psend_init");
  for (int partition = partition_low; partition <= partition_high; ++partition) send.ready(partition);
}

void api::Pready_list(int length, const int array_of_partitions[], MPI_Request request) {
  auto& send = partitioned<PartitionedSend>(request, "MPI_Psend_init");
  if (length > 0) required(array_of_partitions, "array_of_partitions");
  for (int index = 0; index < length; ++index) send.ready(array_of_partitions[index]);
}

void api::Parrived(MPI_Request request, int partition, int* flag) {
  int& arrived = required(flag, "flag");
  arrived =
      request == MPI_REQUEST_NULL || partitioned<PartitionedReceive>(request, "MPI_Precv_init").arrived(partition);
}

}  // namespace belay::mpi
