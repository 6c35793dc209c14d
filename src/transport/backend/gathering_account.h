// Decides whether frames may wait for each other. That pays when a program starts many sends and then waits for them,
// and harms when it goes off to compute instead, which nobody can know beforehand. So an account is kept: a frame that
// shares a message earns what a message costs, and the time for which frames wait is charged. While the account is in
// debt every frame leaves at once, and pays back a sixteenth of a message. Over a run, gathering thus delays a program
// by at most that much a frame, and one last wait.
#pragma once

#include <algorithm>
#include <cstdint>

namespace belay::transport {

// Times are in ticks of the CPU's clock.
class GatheringAccount {
 public:
  explicit GatheringAccount(std::int64_t message_ticks) : message_ticks_(message_ticks) {}

  bool in_credit() const { return balance_ >= 0; }
  // A frame that could have waited has left at once.
  void forgo() { balance_ += in_credit() ? 0 : message_ticks_ / kForgonePerMessage; }

  // From the moment when a first frame waits until none does.
  void begin(std::uint64_t now) {
    began_ = now;
    shared_ = 0;
  }
  void share() { ++shared_; }
  void end(std::uint64_t now) {
    const auto waited = static_cast<std::int64_t>(std::min(now - began_, kLongestCharge));
    // A run of blocking sends never shares a message, and each try costs it a poll.
    const std::int64_t earned = (shared_ != 0 ? shared_ : -kFineInMessages) * message_ticks_;
    balance_ = std::min(balance_ + earned - waited, kMostCreditInMessages * message_ticks_);
  }

 private:
  static constexpr std::int64_t kForgonePerMessage = 16;
  static constexpr std::int64_t kFineInMessages = 8;
  static constexpr std::int64_t kMostCreditInMessages = 200;  // rides out an interrupt
  // A longer wait means that the process was stopped: the agent polls sooner than this.
  static constexpr std::uint64_t kLongestCharge = 200'000'000;

  std::int64_t message_ticks_;
  std::int64_t balance_ = 0;
  std::uint64_t began_ = 0;
  std::int64_t shared_ = 0;
};

}  // namespace belay::transport
