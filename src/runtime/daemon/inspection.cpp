// The part of a host that serves `belay why` and debuggers.
#include <unistd.h>

#include "base/error.h"
#include "control/codec.h"
#include "runtime/daemon/host.h"
#include "runtime/daemon/rank_commands.h"

namespace belay::runtime {

bool LocalHost::inspect(const task::Query& query, Answer& result) {
  if (query.topic == debug::kStateTopic) {
    for (const int rank : ranks_) {
      if (targets_.contains(rank)) result.blobs.push_back(debug::encoded_state(targets_.at(rank)));
    }
  } else if (query.topic == debug::kBusyTopic) {
    const auto busy = [this](int rank) {
      return !targets_.contains(rank) || !debug::has_waited_long(targets_.at(rank));
    };
    if (std::ranges::any_of(ranks_, busy)) result.blobs.emplace_back();
  } else if (query.topic == debug::kAttachTopic) {
    const auto found = processes_.find(control::decode<int>(query.argument));
    if (found != processes_.end()) found->second->send(control::AdmitDebuggers{});
  } else if (query.topic == debug::kToolTopic) {
    if (ranks_.empty()) return true;
    tools_.emplace_back(launch::Command{.words = control::decode<std::vector<std::string>>(query.argument),
                                        .environment = clean_environment(prepare_.job),
                                        .directory = prepare_.job.directory});
  } else {
    return false;
  }
  return true;
}

void LocalHost::on_held(int rank, const control::Held& held) {
  // It stops right after saying so. A release that came before that would be lost.
  for (int naps = 0; naps < 1000 && !debug::is_stopped(targets_.at(rank).pid); ++naps) usleep(1000);
  drain(rank);
  notify(notice::Held{rank, held.event, held.reason, held.all});
}

}  // namespace belay::runtime
