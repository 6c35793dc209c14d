// The thread in each rank that obeys the daemon: it attaches and drops transports, quiesces the rank and saves it. It
// needs nothing of the application, so a checkpoint can be taken whatever the other threads are doing.
//
// While the application's threads are parked they may hold any lock of libc's, so the agent uses no malloc, stdio or
// dlopen. A restored process begins life in the middle of obey(Save).
#pragma once

#include <atomic>
#include <optional>

#include "channel/endpoint.h"
#include "rank/daemon.h"
#include "rank/debugging.h"
#include "rank/recovery.h"
#include "rank/regions.h"
#include "rank/transports.h"
#include "snapshot/snapshot.h"

namespace belay::rank {

class Agent {
 public:
  // The first two return when the rank may send messages. All are called with the gate held.
  void join(const std::string& socket_name, int rank);
  void run_alone();
  // Returns when all ranks have called it.
  void leave();

  bool has_left() const { return leaving_; }
  // False in a child that the application has forked.
  bool is_rank() const;
  Daemon& daemon() { return daemon_; }
  Regions& regions() { return regions_; }
  Recovery* recovery() { return recovery_ ? &*recovery_ : nullptr; }
  std::string backend_name() const;
  std::uint64_t checkpoints() const { return checkpoints_; }
  std::uint64_t restarts() const { return restarts_; }

 private:
  enum class State {
    detached,  // holding the gate, without transports
    attached,  // holding the gate, with new ones
    running,
    draining,  // holding the gate, and owing a Quiet
    quiet,     // and taking others' frames until all are
    saved,     // and touching nothing until all are
  };

  [[noreturn]] void serve();
  void wait_for_work();
  bool drain();
  void do_chores();
  void report_image();
  void report_backend_loss();

  void obey(const control::Attach& attach);
  void obey(const control::Resume& resume);
  void obey(const control::Quiesce& quiesce);
  void obey(const control::Save& save);
  void obey(const control::Outcome& outcome);
  void obey(const control::Detach& detach);
  void obey(const control::Finalized& finalized);
  void obey(const control::RelieveLog& relieve);
  void obey(const control::AdmitDebuggers& /*admit*/) { admit_debuggers(); }
  void obey(const control::SharedMemory& /*unasked*/) {}

  control::Hello hello();
  void learn_layout(const control::Attach& attach);
  snapshot::SaveOptions options_for(const control::Save& save);
  void drop_transports();
  void come_back(const std::string& socket_name);
  void admit_application();
  template <class Action>
  void with_gate(Action&& action);
  transport::Backend* backend() const { return transports_ ? transports_->backend() : nullptr; }
  std::uint64_t event_position();

  int rank_ = 0;
  int pid_ = 0;
  State state_ = State::detached;
  Daemon daemon_;
  Fd descriptor_;  // that came with the last message
  std::vector<int> first_hosts_;
  std::vector<int> hosts_;
  std::optional<int> first_neighbour_;  // the lowest rank on this one's host, at the last attachment
  std::optional<channel::Endpoint> endpoint_;
  std::optional<Transports> transports_;
  transport::Doorbell own_doorbell_;  // for when no other rank can ring
  std::optional<Recovery> recovery_;
  Regions regions_{daemon_};
  std::optional<snapshot::Pause> pause_;
  std::optional<snapshot::Writer> writer_;

  bool just_restored_ = false;
  bool interval_begun_ = false;  // of the files' undo log, and still without its outcome
  bool interval_synced_ = false;
  bool backend_loss_reported_ = false;
  std::int64_t pause_between_polls_ = 0;
  struct Seen {
    std::uint32_t rounds = 0;
    std::uint32_t idle_rounds = 0;
    std::uint64_t messages = 0;
    std::int64_t last_idle = 0;
  } seen_;

  std::atomic<std::uint32_t> admitted_ = 0;  // MPI_Init may return
  std::atomic<bool> all_have_left_ = false;
  bool leaving_ = false;
  bool leaving_unannounced_ = false;  // to the present daemon
  std::uint64_t checkpoints_ = 0;
  std::uint64_t restarts_ = 0;
};

}  // namespace belay::rank
