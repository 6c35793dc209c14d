// This rank's part in local recovery, outside the channel: it puts events on the host's board, and tells the daemon
// how the log and a replay are doing. All with the gate held.
#pragma once

#include <span>
#include <string>

#include "channel/endpoint.h"
#include "control/event_board.h"
#include "rank/daemon.h"
#include "rank/mapping.h"

namespace belay::rank {

class Recovery final : private channel::EventStore, private channel::Supervisor {
 public:
  Recovery(Daemon& daemon, channel::Endpoint& endpoint, const control::Logging& logging);

  // Before each Endpoint::attach().
  void attach(const control::Logging& logging, bool restored);
  void exclude(std::vector<snapshot::Range>& memory) const { memory.push_back(board_memory_.range()); }

  // See mpi::note_unrepeatable(). Without peers it holds whoever fails.
  void note_unrepeatable(std::span<const int> peers, const char* reason);
  // For the agent, every few milliseconds. `waiting`: the application has been waiting, and nothing has arrived.
  void watch_replay(bool waiting);
  // For `belay status`. Needs no gate.
  void publish_log_size();
  // As the daemon knows it. The agent may ask without the gate.
  bool replaying() const { return replaying_; }

 private:
  void append(const Event& event) override;
  void count_misses(std::uint64_t total) override;
  std::uint64_t stamp() override { return board().stamp(); }
  bool stable(std::uint64_t stamp) override { return board().stable(stamp); }

  std::size_t log_limit(std::size_t held) override;
  void on_log_pressure(int receiver, bool mutual) override { daemon_.send(control::LogPressure{receiver, mutual}); }
  void on_diverged(const std::string& reason) override {
    daemon_.send(control::Replay{control::Replay::kDiverged, reason});
  }

  control::EventBoard& board() const { return *reinterpret_cast<control::EventBoard*>(board_memory_.data()); }
  void announce_events();

  Daemon& daemon_;
  channel::Endpoint& endpoint_;
  std::vector<int> groups_;
  std::size_t chosen_limit_;  // by the user, or 0
  std::size_t events_since_request_ = 0;
  Mapping board_memory_;
  control::EventBoard::Slot* slot_ = nullptr;
  bool has_logger_ = false;
  const char* unrepeatable_ = nullptr;
  std::int64_t waiting_since_ = 0;
  bool replaying_ = false;
  bool stalled_ = false;
};

}  // namespace belay::rank
