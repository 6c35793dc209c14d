// The frames that two endpoints exchange. Both run the same build, so the layout is the compiler's.
//
//   short message      whole >                          (synchronous: < done, once matched)
//   medium message     begin(pushed) > data > data ...
//   long message       begin(offered) >   the receiver fetches it once matched   < done
//     or               begin >  < pull  data > data ...
//     after a restart  the ticket is stale, so  < pull(wants_offer)  offer >  and on as above
//
// A receiver that holds too many medium messages that it has not asked for says `pace`. Until it lifts that, they go
// as long ones do, so a sender cannot run ahead without bound.
#pragma once

#include <cstdint>
#include <cstring>

#include "channel/operation.h"

namespace belay::channel {

enum class FrameKind : std::uint8_t {
  whole,
  begin,
  data,
  pull,
  offer,
  done,
  revoke,   // takes an unmatched message back
  revoked,  // the answer
  pace,     // starts or ends a pause in pushed messages
  flush,    // asks for a `flushed` behind all earlier frames
  flushed,  // to another recovery group, a whole `have` may follow
  have,     // the numbers of the messages that the frame's sender holds
  trim,     // the numbers that its committed image holds
};

enum FrameFlag : std::uint8_t {
  kSynchronous = 1,  // whole
  kPushed = 1,       // begin
  kWantsDone = 2,    // begin: even if it is pulled
  kWantsOffer = 1,   // pull
  kSucceeded = 1,    // revoked
  kPause = 1,        // pace
  kLastPart = 1,     // have, trim
  kFresh = 2,        // trim: of a checkpoint just committed
  kRolledBack = 2,   // have
};

struct Header {
  FrameKind kind;
  std::uint8_t flags = 0;
  std::uint16_t unused = 0;
  Number number = 0;
};

// `whole`, where the payload follows, and `revoke`.
struct EnvelopeFrame {
  Header header;
  Envelope envelope;
};

// `begin` and `offer`.
struct BeginFrame {
  Header header;
  Envelope envelope;
  std::uint64_t bytes = 0;
  transport::Ticket ticket;
  std::uint64_t ticket_epoch = 0;  // 0: nothing is on offer
};

// The padding puts the payload on a cache line of the built-in transport's ring.
inline constexpr std::size_t kDataHeaderBytes = 60;

// `have` and `trim`, where ranges of numbers follow.
struct SetFrame {
  Header header;  // number: all below it are in the set
  std::uint64_t count = 0;
  std::uint64_t digest = 0;
};

// Field by field: a wider load of what was just stored would wait until the last frame has left the core.
[[gnu::always_inline]] inline void store_envelope_frame(std::byte* room, Header header, const Envelope& envelope) {
  const auto store = [&](std::size_t offset, auto value) { std::memcpy(room + offset, &value, sizeof value); };
  store(0, header);
  store(offsetof(EnvelopeFrame, envelope.context), envelope.context);
  store(offsetof(EnvelopeFrame, envelope.tag), envelope.tag);
  store(offsetof(EnvelopeFrame, envelope.source), envelope.source);
}

// Frames are only 4-byte aligned.
template <class Frame>
Frame load_frame(const std::byte* bytes) {
  Frame frame;
  std::memcpy(&frame, bytes, sizeof frame);
  return frame;
}

}  // namespace belay::channel
