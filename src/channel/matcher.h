// Pairs messages with receives by MPI's rules, in constant time however many are waiting.
//
// A wanted envelope has one of four shapes: exact, any source, any tag, or both. A receive is queued under the
// envelope that it wants, so a message looks under at most four keys and takes the oldest. An unexpected message is
// queued under each shape that the program has ever asked for, so a receive looks under one.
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
    const unsigned shape = shape_of(receive.envelope);
    if (shape != 0) [[unlikely]]
      count_wildcard(shape, 1);
    posted_.push(receive);
  }

  void withdraw(Receive& receive) {
    const unsigned shape = shape_of(receive.envelope);
    if (shape != 0) [[unlikely]]
      count_wildcard(shape, -1);
    posted_.remove(receive);
  }

  // Withdraws and returns the oldest receive that fits a message, if any.
  Receive* take_receive(const Envelope& message) {
    Receive* oldest = posted_.front(message);
    if (wildcard_receives_ != 0) [[unlikely]]
      oldest = oldest_with_wildcards(message, oldest);
    if (oldest) withdraw(*oldest);
    return oldest;
  }

  // The oldest unexpected message that fits.
  Inbound* find(const Envelope& wanted) { return unexpected_.empty() ? nullptr : find_among_some(wanted); }
  Inbound* find(const Envelope& envelope, int peer, Number number) const;
  void add(Inbound& message);
  void remove(Inbound& message);

  // Oldest first.
  std::vector<Receive*> receives() const;
  std::vector<Inbound*> messages() const;
  std::size_t receive_count() const { return posted_.size(); }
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
  void count_wildcard(unsigned shape, int change) {
    receives_by_shape_[shape] += change;
    wildcard_receives_ += change;
  }
  Receive* oldest_with_wildcards(const Envelope& message, Receive* exact) const;
  Inbound* find_among_some(const Envelope& wanted);
  void file(Inbound& message, unsigned shape);

  KeyedQueues<Receive, WantedKey> posted_;
  KeyedQueues<Inbound::Place, PlaceKey> unexpected_;
  std::uint64_t order_ = 0;
  int wildcard_receives_ = 0;
  std::array<int, kShapes> receives_by_shape_{};
  unsigned shapes_filed_ = 1;  // a bit for each
};

}  // namespace belay::channel
