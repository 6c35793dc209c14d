#include "backend/traffic.h"

#include <sched.h>

#include <cstring>
#include <deque>
#include <list>

#include "base/error.h"

namespace {

using belay::fail;
using belay::transport::Ticket;

constexpr int kMessages = 300;

struct Header {
  enum { kData, kOffer, kTaken } kind;
  int number;
  Ticket ticket;
};

std::size_t payload_bytes(int number) { return number % 50 == 0 ? 300000 + number : number % 7 * 3000; }
bool is_offer(int number) { return number % 5 == 0; }
bool is_declined(int number) { return number % 15 == 5; }

std::string pattern(int sender, int number, std::size_t bytes) {
  std::string made = fmt::format("{}:{};", sender, number);
  while (made.size() < bytes) made += made;
  made.resize(bytes);
  return made;
}

class Traffic final : belay::transport::Inlet {
 public:
  Traffic(belay::transport::Backend& backend, int rank, int size) : backend_(backend), rank_(rank), peers_(size) {}

  void run() {
    for (bool busy = true; busy;) {
      busy = false;
      for (int peer = 0; peer < static_cast<int>(peers_.size()); ++peer) {
        if (peer != rank_) busy |= serve(peer);
      }
      if (!backend_.poll(*this)) sched_yield();
      if (const std::string why = backend_.guest().why_lost(); !why.empty()) fail("the library {}", why);
    }
  }

 private:
  struct Peer {
    int queued = 0;
    int received = 0;
    int open_transfers = 0;
    std::deque<std::string> frames;
    std::list<std::string> offered;
  };

  struct Fetch {
    int peer;
    Header header;
    std::string bytes;
  };

  static std::byte* raw(std::string& text) { return reinterpret_cast<std::byte*>(text.data()); }
  // Runs of short frames, which may be gathered or lose their heads, between runs of any length.
  std::size_t data_bytes(int number) const {
    return number * 977 % (number % 100 < 50 ? 41 : backend_.limits().frame - sizeof(Header) + 1);
  }

  void queue(int peer, const Header& header, const std::string& data = {}) {
    peers_[peer].frames.push_back(std::string(reinterpret_cast<const char*>(&header), sizeof header) + data);
  }

  bool serve(int number) {
    Peer& peer = peers_[number];
    for (; peer.queued < kMessages; ++peer.queued) {
      if (!is_offer(peer.queued)) {
        queue(number, {Header::kData, peer.queued}, pattern(rank_, peer.queued, data_bytes(peer.queued)));
        continue;
      }
      // Later offers must get the tags of earlier ones.
      if (peer.open_transfers > 8) break;
      std::string& payload = peer.offered.emplace_back(pattern(rank_, peer.queued, payload_bytes(peer.queued)));
      queue(number, {Header::kOffer, peer.queued, backend_.offer(number, raw(payload), payload.size()).value()});
      ++peer.open_transfers;
    }
    for (; !peer.frames.empty(); peer.frames.pop_front()) {
      const std::string& frame = peer.frames.front();
      std::byte* room = backend_.reserve(number, frame.size());
      if (room == nullptr) break;
      std::memcpy(room, frame.data(), frame.size());
      peer.frames.size() % 11 < 2 ? backend_.commit(number, frame.size())
                                  : backend_.commit_lazily(number, frame.size());
    }
    return peer.queued < kMessages || peer.received < kMessages || peer.open_transfers > 0 || !peer.frames.empty() ||
           backend_.holds_frames(number);
  }

  void on_frame(int peer, const std::byte* frame, std::size_t bytes) override {
    Header header{};
    std::memcpy(&header, frame, sizeof header);
    if (header.kind == Header::kTaken) {
      backend_.retire(peer, header.ticket);
      --peers_[peer].open_transfers;
      return;
    }
    if (header.number != peers_[peer].received++) fail("frame {} of rank {} came out of order", header.number, peer);
    if (header.kind == Header::kData) {
      const std::string_view data(reinterpret_cast<const char*>(frame) + sizeof header, bytes - sizeof header);
      if (data != pattern(peer, header.number, data_bytes(header.number))) fail("frame {} is wrong", header.number);
    } else if (is_declined(header.number)) {
      queue(peer, {Header::kTaken, header.number, header.ticket});
    } else {
      Fetch& fetch = fetches_.emplace_back(Fetch{peer, header, std::string(payload_bytes(header.number), '?')});
      ++peers_[peer].open_transfers;
      backend_.fetch(peer, header.ticket, raw(fetch.bytes), fetch.bytes.size(), &fetch);
    }
  }

  void on_fetched(void* cookie, bool succeeded) override {
    const Fetch& fetch = *static_cast<Fetch*>(cookie);
    if (!succeeded || fetch.bytes != pattern(fetch.peer, fetch.header.number, fetch.bytes.size())) {
      fail("payload {} of rank {} is wrong", fetch.header.number, fetch.peer);
    }
    --peers_[fetch.peer].open_transfers;
    queue(fetch.peer, {Header::kTaken, fetch.header.number, fetch.header.ticket});
  }

  belay::transport::Backend& backend_;
  const int rank_;
  std::vector<Peer> peers_;
  std::list<Fetch> fetches_;
};

}  // namespace

void exchange_traffic(belay::transport::Backend& backend, int rank, int size) { Traffic(backend, rank, size).run(); }
