// Budget: a frame or a batch of them, and an idle poll(), each enter the guest once. Nothing allocates once the pools
// are warm.
#include "transport/backend/backend.h"

#include <utility>

#include "base/error.h"
#include "base/restrictions.h"
#include "transport/backend/inbox.h"
#include "transport/backend/outbox.h"
#include "transport/backend/payloads.h"

namespace belay::transport {
namespace {

struct Tuning {
  std::size_t message_bytes;
  std::size_t eager_frames;
  int tests_for_answer;  // over a network one test is a system call
  Outbox::Tuning outbox;
};

// With the library's header, a message of these lengths is about the most that it sends without asking the receiver
// first, on a host and over TCP. A few of them cost less than the three more messages that an offer takes.
constexpr Tuning kOnHost{(8 << 10) - 64, 3, 200, {.message_ticks = 1500, .frames_per_batch = 32}};
constexpr Tuning kBetweenHosts{(64 << 10) - 256, 2, 0, {.message_ticks = 6000, .frames_per_batch = 256}};

// A library that waits for a dead peer is interrupted by the runtime. This is for one that is stuck by itself.
constexpr std::chrono::minutes kBootPatience{10};

class LibraryTransport final : public Backend {
 public:
  explicit LibraryTransport(BackendSettings settings)
      : path_(std::move(settings.library)),
        tuning_(settings.spans_hosts ? kBetweenHosts : kOnHost),
        inbox_(library_, settings.size, tuning_.tests_for_answer),
        outbox_(library_, inbox_, slots(), settings.size, tuning_.outbox),
        payloads_(library_, settings.piece),
        guest_({.stub = std::move(settings.stub),
                .environment = std::move(settings.environment),
                .litter_folder = std::move(settings.litter_folder),
                .gift = std::move(settings.pmi),
                .gift_variable = "PMI_FD",
                .switch_by_system_call = settings.switch_by_system_call},
               run_boot, this) {
    await_library(settings.interrupt);
    if (library_.rank() != settings.rank || library_.size() != settings.size) {
      fail(
          "the MPI library {} started as rank {} of {} instead of {} of {}, so it was built for a launcher that speaks "
          "neither PMI-1 nor PMIx; choose another with --mpi",
          path_, library_.rank(), library_.size(), settings.rank, settings.size);
    }
    name_ = short_version(library_.version());
    if (!inbox_.open(slots()) || !outbox_.add_slots())
      fail("no memory is left for the MPI library{}", address_limit_hint());
  }

  const std::string& library() const override { return name_; }
  guest::Guest& guest() override { return guest_; }

  Limits limits() const override {
    const std::size_t frame = tuning_.message_bytes;
    const std::size_t fragment = (frame - 64) / 1024 * 1024;
    return {.frame = frame, .fragment = fragment, .eager = tuning_.eager_frames * fragment, .must_fetch = true};
  }

  std::byte* reserve(int peer, std::size_t bytes) override { return outbox_.reserve(peer, bytes); }
  void commit(int peer, std::size_t bytes) override {
    outbox_.commit(peer, bytes);
    inbox_.count_sent(peer);
  }
  void commit_lazily(int peer, std::size_t bytes) override {
    outbox_.commit_lazily(peer, bytes);
    inbox_.count_sent(peer);
  }
  bool gathers(int peer, std::size_t bytes) const override { return outbox_.gathers(peer, bytes); }
  bool holds_frames(int peer) const override { return outbox_.holds_frames(peer); }

  std::optional<Ticket> offer(int peer, const std::byte* payload, std::size_t bytes) override {
    return payloads_.offer(peer, payload, bytes);
  }
  void fetch(int peer, Ticket ticket, std::byte* into, std::size_t bytes, void* cookie) override {
    payloads_.fetch(peer, ticket, into, bytes, cookie);
  }
  void retire(int /*peer*/, Ticket ticket) override { payloads_.retire(ticket); }

  bool poll(Inlet& inlet) override {
    // Those sends may be all that the caller waits for.
    if (outbox_.send_batches()) return true;
    bool moved = false;
    if (inbox_.empty()) {
      const bool alive = guest::Guest::call([this] {
        inbox_.collect();
        outbox_.test();
        payloads_.test();
      });
      if (!alive) return false;
      moved = outbox_.take_back_slots();
      moved |= payloads_.report_fetches(inlet);
      if (inbox_.empty()) return moved;
    }
    inbox_.deliver(inlet);
    return true;
  }

 private:
  SlotMemory slots() const { return SlotMemory(tuning_.message_bytes); }

  static void run_boot(const guest::Linker& linker, void* erased) {
    auto* self = static_cast<LibraryTransport*>(erased);
    self->library_.load_and_initialise(linker, self->path_.c_str());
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
             path_, guest_.why_lost(), address_limit_hint());
    }
  }

  const std::string path_;
  const Tuning tuning_;
  std::string name_;
  MpiLibrary library_;
  Inbox inbox_;
  Outbox outbox_;
  Payloads payloads_;
  guest::Guest guest_;  // last, since its thread uses the rest from the start
};

}  // namespace

std::unique_ptr<Backend> boot_backend(BackendSettings settings) {
  return std::make_unique<LibraryTransport>(std::move(settings));
}

}  // namespace belay::transport
