// The daemon's side of message logging: it collects its ranks' events from their board, keeps them for a replay, and
// sends them to its logger. protocol/event_log.h says why that is its parent.
#pragma once

#include <functional>

#include "base/fd.h"
#include "control/event_board.h"
#include "control/rank_messages.h"
#include "runtime/protocol/messages.h"

namespace belay::runtime {

class EventKeeper {
 public:
  struct Ports {
    std::function<void(EventBatch)> upload;
    std::function<void(int rank)> overfull;  // a checkpoint of the rank would free much memory
  };

  explicit EventKeeper(Ports ports) : ports_(std::move(ports)) {}
  EventKeeper(const EventKeeper&) = delete;
  ~EventKeeper() { close_board(); }

  // The whole job starts, so all events are void.
  void restart(Round life, bool has_logger);
  // Takes over the events of ranks that come from a lost host.
  void adopt(const EventLogs& rescued, const Ranks& ranks);
  void open_board(std::uint32_t epoch, const Ranks& ranks);

  void joined(int rank, std::uint64_t position);
  // Fills in all but the groups and the limit. Throws a Failure if events for the replay are missing.
  control::Logging logging(int rank, bool replay) const;
  // Nothing for another key.
  Fd share(const std::string& key) const;

  void saved(int rank, std::uint64_t position) { ranks_.at(rank).saved = position; }
  void committed(int rank);

  // When a rank asks. Events wait while a batch is on its way, and then go together.
  void collect();
  // Before anything that may depend on the events goes up the tree.
  void flush();
  void on_stable(const Stable& stable);
  void on_new_logger();

  std::uint64_t log_bytes(int rank) const;

 private:
  struct Rank {
    EventLog log;
    std::uint64_t joined = 0;    // positions: of its Hello,
    std::uint64_t saved = 0;     // of its last image,
    std::uint64_t uploaded = 0;  // and up to which the logger has it
    std::uint64_t uploaded_misses = 0;
    bool overfull = false;
  };

  void close_board();
  void take_events();
  void upload();
  std::size_t slot_of(int rank) const;

  Ports ports_;
  Round life_ = 0;
  bool has_logger_ = false;
  std::map<int, Rank> ranks_;
  std::uint32_t epoch_ = 0;
  Ranks slots_;
  Fd memory_;
  control::EventBoard* board_ = nullptr;
  std::uint64_t round_ = 0;  // the last that was sent
  bool awaiting_ = false;    // its acknowledgement
  bool whole_due_ = true;
};

}  // namespace belay::runtime
