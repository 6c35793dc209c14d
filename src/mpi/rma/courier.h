// Carries a window's streams and long data over the channel. What is written to a stream leaves when it is pushed,
// when enough has gathered, or at the next progress of any MPI call. What arrives is handed on from any call too.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "mpi/comm/comm.h"
#include "mpi/core/progress.h"
#include "mpi/rma/transfer.h"
#include "mpi/rma/wire.h"

namespace belay::mpi::rma {

// State for each rank of a window, made on first use. It keeps its address.
template <class T>
class PerRank {
 public:
  explicit PerRank(int size) : entries_(size) {}

  T& operator[](int rank) {
    if (!entries_[rank]) entries_[rank] = std::make_unique<T>();
    return *entries_[rank];
  }

 private:
  std::vector<std::unique_ptr<T>> entries_;
};

class StreamReader {
 public:
  // Returns how many bytes it is done with. The rest comes again with more, or after Courier::resume().
  virtual std::size_t read(int peer, std::span<const std::byte> bytes) = 0;

 protected:
  ~StreamReader() = default;
};

// Who waits for a piece of long data.
struct Awaiting {
  int& pieces;  // counts it while it is under way
  TransferRequest* request = nullptr;
};

class Courier final : private Task {
 public:
  Courier(Comm& comm, StreamReader& records, StreamReader& answers);

  // Room at the end of a stream, to be filled before any other call.
  std::byte* append(int peer, Stream stream, std::size_t bytes);
  void push(int peer, Stream stream);
  void push_if_full(int peer, Stream stream);
  // For the end of a synchronisation. What was pushed may be waiting in the transport for more to follow.
  void hurry() const {
    if (copies_ != 0) progress();
  }
  // Has the records that were left unread offered again, soon. Harmless if there are none.
  void resume(int peer);

  // `type` is kept until the data is through, and then the peer's records are resumed.
  void send(int peer, Bulk tag, const channel::Buffer& buffer, Awaiting awaiting);
  void send(int peer, Bulk tag, std::vector<std::byte> bytes, Awaiting awaiting);
  void receive(int peer, Bulk tag, const channel::Buffer& buffer, const Datatype* type, Awaiting awaiting);

  // Once no rank will write any more.
  void close();

 private:
  static constexpr std::size_t kMessageBytes = 8192;

  struct Outbox {
    std::vector<std::byte> room;
    std::size_t used = 0;
  };
  struct Peer {
    Outbox outboxes[2];
    std::vector<std::byte> unread;  // records, from `unread_from` on
    std::size_t unread_from = 0;
    bool listed = false;  // in due_
    bool resumed = false;
  };
  template <class Operation>
  class Parcel;

  void run() override;
  void listen();
  void list(int peer);
  void deliver(int peer, Stream stream, std::span<const std::byte> bytes);
  void read_unread(int peer);
  channel::Envelope bulk_envelope(Bulk tag, int source) const;

  Comm& comm_;
  StreamReader& records_;
  StreamReader& answers_;
  PerRank<Peer> peers_;
  std::vector<int> due_;  // peers for which run() has something to do
  int parcels_ = 0;
  int copies_ = 0;
  channel::Receive inbox_;
  std::byte inbox_room_[kMessageBytes];
};

}  // namespace belay::mpi::rma
