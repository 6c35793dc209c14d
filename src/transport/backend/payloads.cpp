#include "transport/backend/payloads.h"

namespace belay::transport {
namespace {

constexpr std::size_t kMostOffers = 32767;  // the least MPI_TAG_UB that the standard allows

}  // namespace

// An empty payload is one empty piece.
template <class Action>
void Payloads::for_each_piece(std::size_t bytes, Action action) const {
  for (std::size_t start = 0; start == 0 || start < bytes; start += piece_) {
    action(start, static_cast<int>(std::min(piece_, bytes - start)));
  }
}

std::optional<Ticket> Payloads::offer(int peer, const std::byte* payload, std::size_t bytes) {
  if (lingering_.size() >= next_sweep_) sweep_lingering();
  if (offers_.in_use() == kMostOffers) return std::nullopt;
  const int number = offers_.take();
  offers_[number].pieces.clear();
  for_each_piece(bytes, [&](std::size_t start, int length) {
    MpiLibrary::Handle request = 0;
    if (guest::Guest::call([&] { request = library_.send_payload(payload + start, length, peer, number); })) {
      offers_[number].pieces.push_back(request);
    }
  });
  return Ticket{.first = static_cast<std::uint64_t>(number)};
}

void Payloads::fetch(int peer, Ticket ticket, std::byte* into, std::size_t bytes, void* cookie) {
  const int number = fetches_.take();
  fetches_[number] = {.cookie = cookie};
  const int tag = static_cast<int>(ticket.first);
  for_each_piece(bytes, [&](std::size_t start, int length) {
    MpiLibrary::Handle request = 0;
    ++fetches_[number].pieces_left;
    if (guest::Guest::call([&] { request = library_.receive_payload(into + start, length, peer, tag); })) {
      fetching_.add(request, number);
    }
  });
}

// A synchronous send ends only if it was matched, and only then is its tag used again. So an offer that is never
// fetched keeps its tag, and no later fetch can get its payload.
void Payloads::retire(Ticket ticket) {
  const int number = static_cast<int>(ticket.first);
  Offer& offer = offers_[number];
  for (const MpiLibrary::Handle request : offer.pieces) {
    bool ended = false;
    if (!guest::Guest::call([&] { ended = library_.test(request); }) || ended) continue;
    ++offer.pieces_left;
    lingering_.add(request, number);
  }
  if (offer.pieces_left == 0) offers_.give_back(number);
}

bool Payloads::report_ended(Inlet& inlet) {
  for (const int number : fetching_.take_ended()) {
    if (--fetches_[number].pieces_left != 0) continue;
    void* const cookie = fetches_[number].cookie;
    fetches_.give_back(number);
    inlet.on_fetched(cookie, true);
  }
  return true;
}

// Runs when their number has doubled, so those that never end cost a constant time each.
void Payloads::sweep_lingering() {
  if (!guest::Guest::call([&] { lingering_.test(); })) return;
  for (const int number : lingering_.take_ended()) {
    if (--offers_[number].pieces_left == 0) offers_.give_back(number);
  }
  next_sweep_ = std::min(2 * lingering_.size() + kFewLingering, kMostOffers / 2);
}

}  // namespace belay::transport
