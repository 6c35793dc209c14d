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
// runtime's job. Peers are ranks of the job, and never the caller itself but in the Loopback.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace belay::transport {

struct Lane;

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

  // Set by on_frame(): for how many more frames it has a place ready. One that it has none for costs an extra copy.
  unsigned expects_more = 0;

 protected:
  ~Inlet() = default;
};

// Sizes that suit a transport. They never change a result, only its speed.
struct Limits {
  std::size_t frame;     // the longest frame
  std::size_t fragment;  // the least payload per frame at which a run of frames flows well
  std::size_t eager;     // longer payloads wait in the sender's buffer until they are matched
  bool must_fetch;       // an offer that is never fetched holds resources, so it is fetched even into a spare buffer
};

// Each frame of a run costs a little, and nothing overlaps the receiver's copy of the last. This balances the two.
inline std::size_t fragment_for(std::size_t payload, std::size_t shortest, std::size_t longest) {
  std::size_t fragment = shortest;
  for (std::size_t run = 8 * shortest; run <= payload && fragment < longest; run *= 4) fragment *= 2;
  return fragment < longest ? fragment : longest;
}

class Transport {
 public:
  virtual ~Transport() = default;

  virtual Limits limits() const = 0;

  // Room for the next frame to `peer`, 4-byte aligned, or null if there is none until the peer has taken some.
  // commit() must follow before any other call but streams().
  virtual std::byte* reserve(int peer, std::size_t bytes) = 0;
  // Whether so many bytes of a frame are best written past the cache.
  static constexpr std::size_t kLongFill = 1536;
  bool streams(int peer, std::size_t bytes) { return bytes >= kLongFill && is_far(peer); }
  // Whether the peer runs on a core that shares no cache with this one.
  virtual bool is_far(int /*peer*/) { return false; }
  // Sends the reserved frame; `bytes` is as given to reserve().
  virtual void commit(int peer, std::size_t bytes) = 0;

  // If there is one: a way to the same two calls that can be inlined. It lasts as long as the transport.
  virtual Lane* lane(int /*peer*/) { return nullptr; }

  // As commit(), but the frame may wait for the next poll() or commit(), to leave together with others. Only for a
  // frame whose sender will poll until holds_frames() is false.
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

  // For a rank that shares its core and waits for a frame: whether giving the core away could be of any use.
  virtual bool core_is_wanted() { return true; }
};

}  // namespace belay::transport
