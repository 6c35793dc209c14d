// The sends and receives that the channel carries out. Their owner fills in the public part, starts them, and keeps
// them in place until they are done. They are plain data in the rank's memory, so a checkpoint may fall at any point.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "arch/copy.h"
#include "base/list.h"
#include "transport/transport.h"

namespace belay::channel {

// Data that is not one run of bytes. `offset` and `bytes` count in its packed form. These run inside the transport's
// poll, so they call no user code.
class Layout {
 public:
  // May be asked for any range, more than once.
  virtual void pack(const std::byte* base, std::size_t offset, std::byte* out, std::size_t bytes) const = 0;
  // Sees each byte of a message once, in order, in pieces that start at multiples of kPieceAlignment. So it may also
  // combine what arrives with what is there. `in` is 4-byte aligned.
  virtual void unpack(std::byte* base, std::size_t offset, const std::byte* in, std::size_t bytes) const = 0;

 protected:
  ~Layout() = default;
};

inline constexpr std::size_t kPieceAlignment = 1024;

// The commonest payloads are a number or two, for which a call to memcpy would be most of the cost.
[[gnu::always_inline]] inline void copy_payload(std::byte* to, const std::byte* from, std::size_t bytes) {
  if (bytes - 8 <= 8) {
    std::memcpy(to, from, 8);
    std::memcpy(to + bytes - 8, from + bytes - 8, 8);
  } else if (bytes == 4) {
    std::memcpy(to, from, 4);
  } else {
    arch::copy_bytes(to, from, bytes);
  }
}

struct Buffer {
  std::byte* base = nullptr;
  std::size_t bytes = 0;           // in packed form
  const Layout* layout = nullptr;  // null: `bytes` in a row from `base`

  static Buffer of(const void* memory, std::size_t bytes) {
    return {static_cast<std::byte*>(const_cast<void*>(memory)), bytes};
  }
  [[gnu::always_inline]] void read(std::size_t offset, std::byte* out, std::size_t count) const {
    if (count == 0) return;
    if (layout) return layout->pack(base, offset, out, count);
    copy_payload(out, base + offset, count);
  }
  // The same past the cache, for a cache line or more.
  void stream(std::size_t offset, std::byte* out, std::size_t count) const;
  [[gnu::always_inline]] void write(std::size_t offset, const std::byte* in, std::size_t count) const {
    if (count == 0) return;
    if (layout) return layout->unpack(base, offset, in, count);
    copy_payload(base + offset, in, count);
  }
};

// The standard ABI's values, so that nothing translates them.
inline constexpr std::int32_t kAnySource = -1;
inline constexpr std::int32_t kAnyTag = -2;

// What matching looks at. Messages with one context from one sender do not overtake each other.
struct Envelope {
  std::uint64_t context = 0;
  std::int32_t tag = 0;     // not negative, but for kAnyTag
  std::int32_t source = 0;  // the sender's rank in the communicator; not negative, but for kAnySource

  bool operator==(const Envelope&) const = default;
};

struct Operation;

class Listener {
 public:
  // May run inside the transport's poll, or inside the call that started the operation. It may destroy the operation,
  // but starts no other and calls no user code.
  virtual void on_done(Operation& operation) = 0;

 protected:
  ~Listener() = default;
};

struct Operation : Link {
  Buffer buffer;
  Envelope envelope;
  Listener* listener = nullptr;
  bool done = false;
  bool cancelled = false;
};

// Messages from one rank to another are numbered in an order that the program decides, never timing. A message that
// leaves from the background therefore has its number reserved when the program starts the operation.
using Number = std::uint32_t;

struct Send : Operation {
  int peer = 0;  // a rank of the job; may be the sender itself
  bool synchronous = false;
  bool numbered = false;  // `number` was reserved
  Number number = 0;

  // The channel's own.
  enum class Step : std::uint8_t { envelope, payload, answer };
  Step step = Step::envelope;
  bool revoking = false;
  bool from_log = false;
  std::uint32_t offer_epoch = 0;  // 0: nothing is on offer
  std::size_t sent = 0;
  std::uint64_t needs_events = 0;
  transport::Ticket ticket;
};

// Once done, `envelope` is the message's. A message longer than the buffer is cut.
struct Receive : Operation {
  std::size_t message_bytes = 0;
  // Whether the program can see which message it matched, or can cancel it. Only such receives have wildcards that
  // replay follows.
  bool visible = false;

  // The channel's own.
  std::uint64_t order = 0;
  std::uint64_t ordinal = 0;

  bool truncated() const { return message_bytes > buffer.bytes; }
};

}  // namespace belay::channel
