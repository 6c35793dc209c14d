// Pairs messages with receives by MPI's rules, in constant time however many are waiting.
//
// A wanted envelope has one of four shapes: exact, any source, any tag, or both. A receive is queued under the
// envelope that it wants, so a message looks under at most four keys and takes the oldest. An unexpected message is
// queued under each shape that the program has ever asked for, so a receive looks under one.
//
// Messages mostly come in the order of their receives. So receives wait in a plain list, and are only filed under their
// keys when a message does not fit the first.
#pragma once

#include <array>
#include <memory>

#include "channel/keyed_queues.h"
#include "channel/operation.h"

namespace belay::channel {

inline constexpr unsigned kShapes = 4;

// A message whose envelope has arrived, but which is not yet matched, or not yet whole.
struct Inbound : Link {
  enum class Payload : std::uint8_t {
    whole,     // in `held`
    flowing,   // coming in data frames, or asked for
    waiting,   // in the sender's buffer, perhaps on offer
    fetching,  // the transport is moving it
    lost,      // went with a transport; the sender will begin again from its log
  };
  struct Place : Link {
    Envelope key;
    Inbound* message = nullptr;
  };

  Envelope envelope;
  int peer = 0;
  Number number = 0;
  Payload payload = Payload::whole;
  bool synchronous = false;  // its sender waits for a `done`
  bool early = false;        // it was pushed before it had a receive
  std::size_t bytes = 0;
  std::size_t received = 0;
  transport::Ticket ticket;
  std::uint64_t ticket_epoch = 0;
  Receive* receive = nullptr;  // once matched

  // Where the payload collects when it cannot go straight to a receive's buffer: `small`, `large` or nowhere.
  std::byte* held = nullptr;
  std::array<std::byte, 64> small;
  std::unique_ptr<std::byte[]> large;

  std::uint64_t order = 0;
  std::array<Place, kShapes> places;
};

class Matcher {
 public:
  void post(Receive& receive) {
    receive.order = ++order_;
    ++receive_count_;
    unfiled_.push_back(receive);
  }

  void withdraw(Receive& receive) {
    if (receive.order <= filed_up_to_) return withdraw_filed(receive);
    receive.unlink();
    --receive_count_;
  }

  // Withdraws and returns the oldest receive that fits a message, if any.
  Receive* take_receive(const Envelope& message) {
    if (posted_.empty()) [[likely]] {
      if (unfiled_.empty()) return nullptr;
      if (fits(unfiled_.front().envelope, message)) {
        --receive_count_;
        return &unfiled_.pop_front();
      }
    }
    return take_filed_receive(message);
  }

  // The oldest unexpected message that fits.
  Inbound* find(const Envelope& wanted) { return unexpected_.empty() ? nullptr : find_among_some(wanted); }
  Inbound* find(const Envelope& envelope, int peer, Number number) const;
  void add(Inbound& message);
  void remove(Inbound& message);

  // Oldest first.
  std::vector<Receive*> receives() const;
  std::vector<Inbound*> messages() const;
  unsigned receive_count() const { return receive_count_; }
  std::size_t message_count() const;

 private:
  struct WantedKey {
    const Envelope& operator()(const Receive& receive) const { return receive.envelope; }
  };
  struct PlaceKey {
    const Envelope& operator()(const Inbound::Place& place) const { return place.key; }
  };

  static unsigned shape_of(const Envelope& wanted) {
    return (wanted.source == kAnySource ? 1 : 0) | (wanted.tag == kAnyTag ? 2 : 0);
  }
  static bool fits(const Envelope& wanted, const Envelope& message) {
    return wanted.context == message.context && (wanted.tag == message.tag || wanted.tag == kAnyTag) &&
           (wanted.source == message.source || wanted.source == kAnySource);
  }
  void withdraw_filed(Receive& receive);
  Receive* take_filed_receive(const Envelope& message);
  Inbound* find_among_some(const Envelope& wanted);
  void file(Inbound& message, unsigned shape);

  List<Receive> unfiled_;  // all newer than those in posted_
  KeyedQueues<Receive, WantedKey> posted_;
  KeyedQueues<Inbound::Place, PlaceKey> unexpected_;
  std::uint64_t order_ = 0;
  std::uint64_t filed_up_to_ = 0;
  unsigned receive_count_ = 0;
  std::array<int, kShapes> receives_by_shape_{};
  unsigned shapes_filed_ = 1;  // a bit for each
};

}  // namespace belay::channel
