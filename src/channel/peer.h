// What an endpoint keeps about one other rank. Made when the two first exchange a frame.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "channel/number_set.h"
#include "channel/operation.h"
#include "channel/sender_log.h"

namespace belay::channel {

// A frame that is no part of a message, waiting for room.
struct Control : Link {
  std::string frame;
  std::uint64_t needs_events = 0;
  Receive* then_done = nullptr;  // its caller may leave the library for long, so it waits until its sender is told
};

// How many messages, and the sum of their digests.
struct Tally {
  std::uint64_t count = 0;
  std::uint64_t digest = 0;

  void add(std::uint64_t message_digest) {
    ++count;
    digest += message_digest;
  }
};

// Some messages of a stream, as their receiver had them.
struct Holding {
  NumberSet numbers;
  Tally tally;
};

// The part that only a peer in another recovery group has.
struct Stream {
  explicit Stream(LogMemory& memory) : log(memory) {}

  // From the peer.
  Holding had;
  Holding saving;                      // `had` in the image that is being written
  Holding committed;                   // and in the newest committed one
  std::size_t bytes_since_saving = 0;  // about what they take in the peer's log

  // To the peer.
  SenderLog log;
  std::unordered_map<Number, Send*> waiting;  // synchronous sends that are done when the peer has matched their entry
  Holding trimmed;                            // the tally leaves out those that a replay has yet to repeat
  std::optional<Holding> saving_too;          // if the peer takes part in this rank's checkpoint

  // Since the last attachment.
  struct Handshake {
    bool told = false;   // our `have` is on its way
    bool heard = false;  // theirs has come
    bool peer_rolled_back = false;
    NumberSet theirs;
    Tally expected;  // of `theirs`, as they received it
    Tally repeated;  // of `theirs`, as this rank has issued it
    bool verified = false;
    SenderLog::Position next_resend = 0;  // while it is not the log's end, new messages leave from the log too
    std::vector<NumberSet::Range> partial_set;
  } now;
};

// It is linked into the endpoint's busy list while anything waits to leave for it.
struct Peer : Link {
  int rank = 0;
  Number next_number = 0;
  transport::Transport* transport = nullptr;
  transport::Lane* lane = nullptr;  // if it is not logged; found at the first send
  std::size_t longest_whole = 0;
  std::size_t fragment = 0;
  std::size_t longest_fragment = 0;
  std::size_t eager = 0;
  bool must_fetch = false;
  bool may_hold = false;       // see Transport::holds_frames
  bool warm = false;           // a frame has left for it, so there is a connection
  bool remote = false;         // on another host
  bool told_to_pause = false;  // see FrameKind::pace
  bool asks_for_pause = false;
  List<Send> backlog;
  List<Send> departing;  // committed, but still held by the transport
  List<Control> controls;
  std::unique_ptr<Stream> stream;

  bool owes_flush = false;
  bool awaits_flushed = false;
  std::optional<Number> owes_flushed;
};

}  // namespace belay::channel
