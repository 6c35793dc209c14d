// Long payloads, which go straight between the program's buffers. An offer is posted at once as a synchronous send
// under a tag of its own, and a fetch posts the matching receive.
#pragma once

#include <vector>

#include "transport/backend/requests.h"
#include "transport/transport.h"

namespace belay::transport {

class Payloads {
 public:
  // Longer payloads than `piece` go as several messages.
  Payloads(MpiLibrary& library, std::size_t piece) : library_(library), piece_(piece) {}

  // As in Transport.
  std::optional<Ticket> offer(int peer, const std::byte* payload, std::size_t bytes);
  void fetch(int peer, Ticket ticket, std::byte* into, std::size_t bytes, void* cookie);
  void retire(Ticket ticket);

  // The two steps of a poll, of which the first is in the guest. The second returns whether anything happened.
  void test() { fetching_.test(); }
  bool report_fetches(Inlet& inlet) { return fetching_.any_ended() && report_ended(inlet); }

 private:
  // Values that keep their number while they are in use.
  template <class T>
  class Numbered {
   public:
    std::size_t in_use() const { return values_.size() - free_.size(); }
    T& operator[](int number) { return values_[number]; }

    int take() {
      if (free_.empty()) {
        values_.emplace_back();
        return static_cast<int>(values_.size()) - 1;
      }
      const int number = free_.back();
      free_.pop_back();
      return number;
    }

    void give_back(int number) { free_.push_back(number); }

   private:
    std::vector<T> values_;
    std::vector<int> free_;
  };

  struct Offer {
    std::vector<MpiLibrary::Handle> pieces;
    int pieces_left = 0;  // after retire()
  };

  struct Fetch {
    void* cookie = nullptr;
    int pieces_left = 0;
  };

  static constexpr std::size_t kFewLingering = 16;

  template <class Action>
  void for_each_piece(std::size_t bytes, Action action) const;
  bool report_ended(Inlet& inlet);
  void sweep_lingering();

  MpiLibrary& library_;
  const std::size_t piece_;
  Numbered<Offer> offers_;  // an offer's tag is its number
  Numbered<Fetch> fetches_;
  Requests<int> fetching_{library_};   // pieces of fetches
  Requests<int> lingering_{library_};  // pieces of retired offers
  std::size_t next_sweep_ = kFewLingering;
};

}  // namespace belay::transport
