// What carries bytes between two ranks. A transport holds only bytes in flight: it can be drained, dropped and
// attached anew, and it knows nothing of what the bytes mean.
//
// Frames are short and arrive in the order in which they were sent, per pair of ranks. A bulk payload stays in the
// sender's buffer: the sender offers it and sends the ticket in a frame, and the receiver fetches it when it has a
// place for it. The receiver then tells the sender so, again in a frame, and the sender retires the offer. So a
// transport that is dropped half way loses nothing that cannot be offered again.
//
// One thread at a time calls a transport, though not always the same one. No call blocks, throws or uses the
// application's malloc. A transport whose peer or library has died just stops moving bytes: noticing that is the
// runtime's job. Peers are ranks of the job, and never the caller itself.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "arch/copy.h"

namespace belay::transport {

// Names an offered payload. Meaningful only to the transport that made it.
struct Ticket {
  std::uint64_t first = 0;
  std::uint64_t second = 0;
};

// Where poll() hands over what arrived. Both calls may call any method of the transport but poll().
class Inlet {
 public:
  // The frame is valid during the call, and 4-byte aligned.
  virtual void on_frame(int peer, const std::byte* frame, std::size_t bytes) = 0;
  // A fetch has ended. If it failed or was declined, the offer is unharmed, and the payload must be asked for in
  // frames.
  virtual void on_fetched(void* cookie, bool succeeded) = 0;

  // Set by on_frame() if it has a place ready for another frame too. One that it has none for costs an extra copy.
  bool expects_more = false;

 protected:
  ~Inlet() = default;
};

// Sizes that suit a transport. They never change a result, only its speed.
struct Limits {
  std::size_t frame;     // the longest frame
  std::size_t fragment;  // the payload per frame at which a long run of frames flows best
  std::size_t eager;     // longer payloads wait in the sender's buffer until they are matched
  bool must_fetch;       // an offer that is never fetched holds resources, so it is fetched even into a spare buffer
};

class Transport {
 public:
  virtual ~Transport() = default;

  virtual Limits limits() const = 0;

  // Room for the next frame to `peer`, 4-byte aligned, or null if there is none until the peer has taken some.
  // commit() must follow before any other call but fill().
  virtual std::byte* reserve(int peer, std::size_t bytes) = 0;
  // Copies at least kLongFill bytes into the reserved frame, in the way that suits where it lies.
  static constexpr std::size_t kLongFill = 2048;
  virtual void fill(int /*peer*/, std::byte* to, const std::byte* from, std::size_t bytes) {
    arch::copy_bytes(to, from, bytes);
  }
  // Sends the reserved frame; `bytes` is as given to reserve().
  virtual void commit(int peer, std::size_t bytes) = 0;

  // The same, but the frame may wait for the next poll() or commit(), to leave together with others. Only for a frame
  // whose sender will poll until holds_frames() is false.
  virtual void commit_lazily(int peer, std::size_t bytes) { commit(peer, bytes); }
  // Whether commit_lazily() would keep a frame of about this length waiting.
  virtual bool gathers(int /*peer*/, std::size_t /*bytes*/) const { return false; }

  // Whether a committed frame is still waiting here for a later poll(), for a connection, say.
  virtual bool holds_frames(int /*peer*/) const { return false; }

  // The payload stays untouched until retire(). Nothing means that it must go in frames.
  virtual std::optional<Ticket> offer(int peer, const std::byte* payload, std::size_t bytes) = 0;
  // Starts to move the whole payload; a later poll() reports the end.
  virtual void fetch(int peer, Ticket ticket, std::byte* into, std::size_t bytes, void* cookie) = 0;
  // The peer has the payload, or will never fetch it.
  virtual void retire(int peer, Ticket ticket) = 0;

  // Whether this process may copy from and to the peer's memory without its help, and such a copy.
  enum class Way { from_peer, to_peer };
  virtual bool reaches(int /*peer*/) { return false; }
  virtual bool copy(int /*peer*/, Way, std::byte* /*here*/, std::uintptr_t /*there*/, std::size_t /*bytes*/) {
    return false;
  }

  // Moves what can be moved. Returns whether anything happened.
  virtual bool poll(Inlet& inlet) = 0;
};

}  // namespace belay::transport
