// Everything that a daemon does on its own host: it is the crew's hands.
#pragma once

#include <list>
#include <map>

#include "debug/queries.h"
#include "runtime/daemon/backend_world.h"
#include "runtime/daemon/event_keeper.h"
#include "runtime/daemon/rank_process.h"
#include "runtime/daemon/segments.h"
#include "runtime/daemon/staging.h"
#include "runtime/launch/net/fence.h"
#include "runtime/launch/system/process.h"
#include "runtime/protocol/relay.h"

namespace belay::runtime {

class LocalHost : public Hands {
 public:
  LocalHost(io::Loop& loop, int self, std::string name, std::string secret, Branch& branch,
            const StageRecord& stage_record);

  void obey(const Order& order);
  void input(const Input& input);
  // Stops or starts reading output, as the tree has room for it.
  void throttle();
  void signal_all(int number);
  EventKeeper& events() { return events_; }

  void answer(Round round, Answer answer) override;
  void notify(News news) override;
  int spawn(int rank, const task::Start& start) override;
  void signal(int rank, int number) override { processes_.at(rank)->signal(number); }
  void kill(int rank) override { processes_.at(rank)->kill(); }
  void tell(int rank, const control::ToRank& message) override;
  void attach(int rank, const task::Attach& attach) override;
  void drop_world() override { world_.close(); }
  control::Save plan_image(int rank, const task::Save& save, CheckpointId base) override;
  std::uint64_t drain(int rank) override { return processes_.at(rank)->drain(); }

 private:
  // A connection, which is a rank's once it has said Hello.
  struct Visitor {
    int pid = 0;
    std::optional<int> rank;
  };

  bool logging() const { return !prepare_.groups.empty(); }
  void prepare(Round round, const task::Prepare& prepare);
  void start(const Order& order, const task::Start& start);
  Answer query(const task::Query& query);
  void hold_folder();
  void follow_folder(const std::string& folder);
  void record_stage(bool settled) const;
  // These add the host's name to an error.
  std::function<void(Answer)> answer_later(Round round);
  void offload(Round round, const std::function<Answer(const task::Prepare&)>& work);

  // inspection.cpp. The first returns false for a topic that is not its own.
  bool inspect(const task::Query& query, Answer& result);
  void on_held(int rank, const control::Held& held);

  // visitors.cpp
  void admit(Fd socket, int pid);
  void greet(Visitor& visitor, std::string_view bytes);
  void hear(int rank, const control::FromRank& message);

  io::Loop& loop_;
  int self_;
  std::string name_;
  std::string secret_;
  Branch& branch_;
  const StageRecord& stage_record_;
  std::optional<launch::Fence> fence_;
  Crew crew_;
  task::Prepare prepare_;
  std::vector<int> hosts_;  // as in control::Attach
  Ranks ranks_;             // of this host
  std::map<int, RankCommand> commands_;
  std::map<int, debug::Target> targets_;
  std::list<launch::Process> tools_;
  bool throttled_ = false;
  Segments segments_;
  EventKeeper events_;
  std::optional<Staging> staging_;
  // In this order, so that the ranks die before their files are removed, and the folder is let go of last.
  Fd folder_hold_;
  BackendWorld world_;
  std::map<int, std::unique_ptr<RankProcess>> processes_;
  std::map<Visitor*, std::unique_ptr<io::Link>> visitors_;
  io::SignalWatch exits_;
  io::Doorway doorway_;
  io::Worker worker_;
};

}  // namespace belay::runtime
