// Budget: commit() and an idle poll() each enter the guest once, and neither allocates once the pools are warm.
#include "transport/backend/backend.h"

#include <arch/syscall.h>
#include <sys/resource.h>

#include <array>
#include <utility>

#include "base/error.h"
#include "transport/backend/mpi_library.h"
#include "transport/backend/requests.h"

namespace belay::transport {
namespace {

using Handle = MpiLibrary::Handle;

// With its header, a frame of the first size is about the most that libraries send on a host without asking the
// receiver first. Over a network every further message costs more than copying a longer one.
constexpr std::size_t kSlotBytesOnHost = 8 << 10;
constexpr std::size_t kSlotBytesBetweenHosts = 32 << 10;
constexpr std::size_t kLibraryHeaderBytes = 64;
// Slots keep away from the starts of pages, where large buffers begin: some CPUs copy slowly between addresses that
// differ by just over a multiple of 4096.
constexpr std::size_t kSlotsOffset = 2112;
constexpr int kFrameTag = 0;
constexpr int kLastTag = 32767;  // the least MPI_TAG_UB that the standard allows

// A library that waits for a dead peer is interrupted by the runtime. This is for one that is stuck by itself.
constexpr std::chrono::minutes kBootPatience{10};

// The receives that frames land in. MPI matches them in the order in which they were posted, so taking them in that
// order keeps each sender's frames in order.
class ReceiveRing {
 public:
  static constexpr unsigned kSlots = 32;

  void use(std::byte* memory, std::size_t slot_bytes) {
    memory_ = memory;
    slot_bytes_ = slot_bytes;
  }

  // In the guest. Slots are posted again here, a poll late, so that an answer to a frame does not wait for that.
  void collect(MpiLibrary& library) {
    for (; posted_ != taken_ + kSlots; ++posted_) {
      requests_[posted_ % kSlots] =
          library.receive(slot(posted_), static_cast<int>(slot_bytes_), library.any_source(), kFrameTag);
    }
    // A frame that ends a wait usually comes alone, and looking for a second one would delay it.
    const unsigned limit = taken_ + (flowing_ ? kSlots : 1);
    while (arrived_ != limit && library.test_receive(requests_[arrived_ % kSlots], arrivals_[arrived_ % kSlots])) {
      ++arrived_;
    }
    flowing_ = arrived_ != taken_;
  }

  bool deliver(Inlet& inlet) {
    for (; taken_ != arrived_; ++taken_) {
      const MpiLibrary::Arrival arrival = arrivals_[taken_ % kSlots];
      inlet.on_frame(arrival.source, slot(taken_), arrival.bytes);
    }
    return flowing_;
  }

 private:
  std::byte* slot(unsigned number) const { return memory_ + number % kSlots * slot_bytes_; }

  std::byte* memory_ = nullptr;
  std::size_t slot_bytes_ = 0;
  unsigned posted_ = 0;
  unsigned arrived_ = 0;
  unsigned taken_ = 0;
  bool flowing_ = false;
  std::array<Handle, kSlots> requests_{};
  std::array<MpiLibrary::Arrival, kSlots> arrivals_{};
};

// Values that keep their number while they are in use.
template <class T>
class Slots {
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

class LibraryTransport final : public Backend {
 public:
  explicit LibraryTransport(BackendSettings settings)
      : path_(std::move(settings.library)),
        piece_(settings.piece),
        slot_bytes_(settings.spans_hosts ? kSlotBytesBetweenHosts : kSlotBytesOnHost),
        held_frames_(settings.size),
        guest_({.stub = std::move(settings.stub),
                .environment = std::move(settings.environment),
                .litter_folder = std::move(settings.litter_folder),
                .gift = std::move(settings.pmi),
                .gift_variable = "PMI_FD"},
               run_boot, this) {
    await_library(settings.interrupt);
    if (library_.rank() != settings.rank || library_.size() != settings.size) {
      fail(
          "the MPI library {} started as rank {} of {} instead of {} of {}, so it was built for a launcher that speaks "
          "neither PMI-1 nor PMIx; choose another with --mpi",
          path_, library_.rank(), library_.size(), settings.rank, settings.size);
    }
    name_ = short_version(library_.version());
    std::byte* ring_memory = allocate_slots(ReceiveRing::kSlots);
    if (ring_memory == nullptr || !add_send_slots()) fail("no memory is left for the MPI library{}", address_limit());
    ring_.use(ring_memory, slot_bytes_);
  }

  const std::string& library() const override { return name_; }
  guest::Guest& guest() override { return guest_; }
  bool holds_frames(int peer) const override { return held_frames_[peer] != 0; }

  Limits limits() const override {
    const std::size_t frame = slot_bytes_ - kLibraryHeaderBytes;
    const std::size_t fragment = frame - 64;
    return {.frame = frame,
            .fragment = fragment,
            .eager = std::max(fragment, 2 * kSlotBytesOnHost - 256),
            .must_fetch = true};
  }

  std::byte* reserve(int peer, std::size_t) override {
    // The limit is per peer, so that one which is busy computing does not hold up the frames to the others.
    constexpr int kMostHeldFrames = 64;
    if (held_frames_[peer] == kMostHeldFrames || (send_slots_.empty() && !add_send_slots())) return nullptr;
    return send_slots_.back();
  }

  void commit(int peer, std::size_t bytes) override {
    std::byte* const slot = send_slots_.back();
    Handle request = 0;
    bool left = false;
    const bool alive = guest_.call([&] {
      request = library_.send(slot, static_cast<int>(bytes), peer, kFrameTag);
      left = library_.test(request);
    });
    if (left || !alive) [[likely]]
      return;
    send_slots_.pop_back();
    ++held_frames_[peer];
    moving_.add(request, {.slot = slot, .number = peer});
  }

  std::optional<Ticket> offer(int peer, const std::byte* payload, std::size_t bytes) override {
    if (lingering_.size() >= next_sweep_) sweep_lingering();
    if (offers_.in_use() == kLastTag) return std::nullopt;
    const int number = offers_.take();
    offers_[number].pieces.clear();
    for_each_piece(bytes, [&](std::size_t start, int length) {
      Handle request = 0;
      if (guest_.call([&] { request = library_.send_synchronously(payload + start, length, peer, number + 1); })) {
        offers_[number].pieces.push_back(request);
      }
    });
    return Ticket{.first = static_cast<std::uint64_t>(number)};
  }

  void fetch(int peer, Ticket ticket, std::byte* into, std::size_t bytes, void* cookie) override {
    const int number = fetches_.take();
    fetches_[number] = {.cookie = cookie};
    const int tag = static_cast<int>(ticket.first) + 1;
    for_each_piece(bytes, [&](std::size_t start, int length) {
      Handle request = 0;
      ++fetches_[number].pieces_left;
      if (guest_.call([&] { request = library_.receive(into + start, length, peer, tag); })) {
        moving_.add(request, {.number = number});
      }
    });
  }

  // A synchronous send ends only if it was matched, and only then is its tag used again. So an offer that is never
  // fetched keeps its tag, and no later fetch can get its payload.
  void retire(int, Ticket ticket) override {
    const int number = static_cast<int>(ticket.first);
    Offer& offer = offers_[number];
    for (const Handle request : offer.pieces) {
      bool ended = false;
      if (!guest_.call([&] { ended = library_.test(request); }) || ended) continue;
      ++offer.pieces_left;
      lingering_.add(request, number);
    }
    if (offer.pieces_left == 0) offers_.give_back(number);
  }

  bool poll(Inlet& inlet) override {
    const bool alive = guest_.call([&] {
      ring_.collect(library_);
      moving_.test();
    });
    if (!alive) return false;
    const bool ended = moving_.size() != 0 && finish_moves(inlet);
    return ring_.deliver(inlet) || ended;
  }

 private:
  struct Move {
    std::byte* slot = nullptr;  // of a frame that is being sent; null for a piece of a fetch
    int number = 0;             // the peer, or the fetch
  };

  struct Offer {
    std::vector<Handle> pieces;
    int pieces_left = 0;  // after retire()
  };

  struct Fetch {
    void* cookie = nullptr;
    int pieces_left = 0;
  };

  static void run_boot(const guest::Linker& linker, void* erased) {
    auto* self = static_cast<LibraryTransport*>(erased);
    self->library_.load_and_initialise(linker, self->path_.c_str());
  }

  static std::string address_limit() {
    rlimit limit{};
    arch::syscall(SYS_getrlimit, RLIMIT_AS, &limit);
    if (limit.rlim_cur == RLIM_INFINITY) return {};
    return fmt::format(" (`ulimit -v` allows this process {} MiB, which may be too little)", limit.rlim_cur >> 20);
  }

  void await_library(int interrupt) {
    using enum guest::Guest::Boot;
    switch (guest_.await_boot(interrupt, kBootPatience)) {
      case kDone: return;
      case kInterrupted: fail("the start of the MPI library {} was called off", path_);
      case kTimedOut:
        fail("the MPI library {} did not start within {} minutes; check it with `belay doctor`", path_,
             kBootPatience.count());
      case kLost:
        fail("the MPI library {} did not start: it {}{}; check it with `belay doctor`, or choose another with --mpi",
             path_, guest_.why_lost(), address_limit());
    }
  }

  std::byte* allocate_slots(std::size_t count) {
    std::byte* memory = guest_.allocate(kSlotsOffset + count * slot_bytes_);
    return memory != nullptr ? memory + kSlotsOffset : nullptr;
  }

  bool add_send_slots() {
    constexpr std::size_t kSlotsAtOnce = 64;
    std::byte* memory = allocate_slots(kSlotsAtOnce);
    if (memory == nullptr) return false;
    for (std::size_t i = 0; i < kSlotsAtOnce; ++i) send_slots_.push_back(memory + i * slot_bytes_);
    return true;
  }

  // An empty payload is one empty piece.
  template <class Action>
  void for_each_piece(std::size_t bytes, Action action) const {
    for (std::size_t start = 0; start == 0 || start < bytes; start += piece_) {
      action(start, static_cast<int>(std::min(piece_, bytes - start)));
    }
  }

  bool finish_moves(Inlet& inlet) {
    const std::vector<Move>& ended = moving_.take_ended();
    for (const Move move : ended) {
      if (move.slot != nullptr) {
        send_slots_.push_back(move.slot);
        --held_frames_[move.number];
      } else if (--fetches_[move.number].pieces_left == 0) {
        void* const cookie = fetches_[move.number].cookie;
        fetches_.give_back(move.number);
        inlet.on_fetched(cookie, true);
      }
    }
    return !ended.empty();
  }

  // Runs when their number has doubled, so those that never end cost a constant time each.
  void sweep_lingering() {
    if (!guest_.call([&] { lingering_.test(); })) return;
    for (const int number : lingering_.take_ended()) {
      if (--offers_[number].pieces_left == 0) offers_.give_back(number);
    }
    next_sweep_ = std::min<std::size_t>(2 * lingering_.size() + kFewLingering, kLastTag / 2);
  }

  static constexpr std::size_t kFewLingering = 16;

  const std::string path_;
  const std::size_t piece_;
  const std::size_t slot_bytes_;
  std::string name_;
  MpiLibrary library_;

  ReceiveRing ring_;
  std::vector<std::byte*> send_slots_;     // free ones; the last is the warmest
  std::vector<std::uint8_t> held_frames_;  // by peer
  Requests<Move> moving_{library_};

  Slots<Offer> offers_;  // an offer's tag is its number plus one
  Slots<Fetch> fetches_;
  Requests<int> lingering_{library_};  // pieces of retired offers
  std::size_t next_sweep_ = kFewLingering;

  guest::Guest guest_;  // last, since its thread uses the rest from the start
};

}  // namespace

std::unique_ptr<Backend> boot_backend(BackendSettings settings) {
  return std::make_unique<LibraryTransport>(std::move(settings));
}

}  // namespace belay::transport
