// The checked arguments of a send or a receive, in the channel's terms.
#pragma once

#include <mpi.h>

#include "channel/operation.h"
#include "mpi/comm/comm.h"
#include "mpi/core/status.h"
#include "mpi/datatype/datatype.h"

namespace belay::mpi {

static_assert(channel::kAnySource == MPI_ANY_SOURCE && channel::kAnyTag == MPI_ANY_TAG);

inline constexpr Outcome kFromNobody{MPI_PROC_NULL, MPI_ANY_TAG};

[[noreturn, gnu::cold]] void bad_peer(const char* role, int rank, const Comm& comm);
[[noreturn, gnu::cold]] void bad_tag(int tag);
[[gnu::cold]] std::string truncation_text(const channel::Receive& receive);

// MPICH does not look at the type of an empty message, so programs leave it null or uncommitted.
inline Datatype& type_of_message(MPI_Datatype datatype, MPI_Count count) {
  return Datatype::committed(count == 0 ? MPI_BYTE : datatype);
}

struct Outgoing {
  [[gnu::always_inline]] Outgoing(const void* base, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                                  MPI_Comm handle)
      : comm(Comm::from(handle)),
        type(type_of_message(datatype, count)),
        buffer(checked_buffer(base, count, type)),
        envelope{comm.context(), tag, comm.rank()} {
    if (tag < 0) bad_tag(tag);
    if (static_cast<unsigned>(dest) < static_cast<unsigned>(comm.peer_count())) [[likely]] {
      peer = comm.job_rank_of_peer(dest);
    } else if (dest != MPI_PROC_NULL) {
      bad_peer("destination", dest, comm);
    }
  }

  bool to_nobody() const { return peer == MPI_PROC_NULL; }
  void fill(channel::Send& send) const {
    send.buffer = buffer;
    send.envelope = envelope;
    send.peer = peer;
  }

  Comm& comm;
  Datatype& type;
  channel::Buffer buffer;
  channel::Envelope envelope;
  int peer = MPI_PROC_NULL;  // a rank of the job
};

inline channel::Envelope wanted_envelope(int source, int tag, const Comm& comm) {
  if (static_cast<unsigned>(source) >= static_cast<unsigned>(comm.peer_count()) && source != MPI_ANY_SOURCE &&
      source != MPI_PROC_NULL) {
    bad_peer("source", source, comm);
  }
  if (tag < 0 && tag != MPI_ANY_TAG) bad_tag(tag);
  return {comm.context(), tag, source};
}

struct Incoming {
  [[gnu::always_inline]] Incoming(void* base, MPI_Count count, MPI_Datatype datatype, int source, int tag,
                                  MPI_Comm handle)
      : comm(Comm::from(handle)),
        type(type_of_message(datatype, count)),
        buffer(checked_buffer(base, count, type)),
        envelope(wanted_envelope(source, tag, comm)) {}

  bool from_nobody() const { return envelope.source == MPI_PROC_NULL; }
  void fill(channel::Receive& receive) const {
    receive.buffer = buffer;
    receive.envelope = envelope;
    receive.visible = true;
  }

  Comm& comm;
  Datatype& type;
  channel::Buffer buffer;
  channel::Envelope envelope;
};

// Keeps a datatype for as long as a buffer needs it.
inline Ref<Datatype> type_needed_by(const channel::Buffer& buffer, Datatype& type) {
  return buffer.layout ? &type : nullptr;
}

inline Outcome outcome_of(const channel::Receive& receive) {
  if (receive.cancelled) [[unlikely]]
    return {.cancelled = true};
  const std::size_t bytes = receive.truncated() ? receive.buffer.bytes : receive.message_bytes;
  return {receive.envelope.source, receive.envelope.tag, static_cast<std::int64_t>(bytes)};
}

// A copy of a buffer's contents, for sends that must not go on reading it.
class PackedCopy {
 public:
  explicit PackedCopy(const channel::Buffer& from)
      : bytes_(from.bytes), data_(std::make_unique_for_overwrite<std::byte[]>(from.bytes)) {
    from.read(0, data_.get(), bytes_);
  }
  channel::Buffer buffer() const { return {data_.get(), bytes_}; }

 private:
  std::size_t bytes_;
  std::unique_ptr<std::byte[]> data_;
};

}  // namespace belay::mpi
