#include "debug/analysis.h"

#include <algorithm>
#include <utility>

namespace belay::debug {
namespace {

// One way in which a rank could go on: when all of these ranks have acted, or when any has.
struct Need {
  Ranks ranks;
  bool all = false;
  bool anyone = false;  // any other rank will do

  void add(const RankState& state, const Message& operation) {
    const Communicator* comm = state.communicator(operation.context);
    if (operation.job_peer >= 0) return ranks.push_back(operation.job_peer);
    all = false;
    if (!comm || comm->inter || operation.source != kAnySource) {
      anyone = true;
      return;
    }
    for (const int peer : comm->job_ranks()) {
      if (peer != state.rank || comm->size == 1) ranks.push_back(peer);
    }
  }
};

void tidy(Ranks& ranks) {
  std::sort(ranks.begin(), ranks.end());
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
}

// A nonblocking collective, or a window's traffic, goes on whichever call the rank is in, and may release others.
bool works_in_background(const RankState& state, const Message& operation) {
  return !operation.blocking &&
         (operation.traffic() != Traffic::kPointToPoint || !state.communicator(operation.context));
}

Need need_of_call(const Look& ranks, const RankState& state, Verdict& verdict) {
  const bool on_requests = state.call.starts_with("MPI_Wait");
  const bool knows_requests = state.awaits != RankState::Awaits::kUnknown;
  const auto awaited = [&](const Message& each) {
    if (knows_requests) return each.awaited;
    return on_requests ? state.communicator(each.context) != nullptr : each.blocking;
  };
  std::ranges::copy_if(state.sends, std::back_inserter(verdict.sends), awaited);
  std::ranges::copy_if(state.receives, std::back_inserter(verdict.receives), awaited);

  // A collective may go on to its next step while sends are pending.
  Need need{.all = !on_requests || state.awaits == RankState::Awaits::kAll};
  for (const Message& receive : verdict.receives) need.add(state, receive);
  if (on_requests || verdict.receives.empty() || !collective_step(verdict)) {
    for (const Message& send : verdict.sends) need.add(state, send);
  }
  if (!need.ranks.empty() || need.anyone) return need;
  if (!is_finalizing(state)) return {.anyone = true};
  for (const RankState& other : ranks) {
    if (!is_finalizing(other)) need.ranks.push_back(other.rank);
  }
  return need;
}

std::vector<Need> needs_of(const Look& ranks, const RankState& state, Verdict& verdict) {
  Need call = need_of_call(ranks, state, verdict);
  tidy(call.ranks);
  verdict.waits_for = call.ranks;
  verdict.waits_for_anyone = call.anyone;
  if (const Message* step = collective_step(verdict); step && step->blocking) {
    if (Ranks missing = missing_from(ranks, state.rank, *step); !missing.empty())
      verdict.waits_for = std::move(missing);
  }
  Need background{.anyone = state.waits.size() > 1};
  for (const auto* queue : {&state.sends, &state.receives}) {
    for (const Message& operation : *queue) {
      if (works_in_background(state, operation)) background.add(state, operation);
    }
  }
  tidy(background.ranks);
  return {std::move(call), std::move(background)};
}

// Whether only another rank can end its wait.
bool is_stuck(const RankState& state) {
  const auto depends_on_ranks = [&](const Wait& wait) {
    const bool on_file_lock = wait.by_memory && wait.call.starts_with("MPI_File_");
    return !on_file_lock && wait.rivals < std::ssize(state.waits);
  };
  return state.whole && !state.stopped && !state.waits.empty() && std::ranges::all_of(state.waits, depends_on_ranks) &&
         std::ranges::none_of(state.sends, &Message::moving) && std::ranges::none_of(state.receives, &Message::moving);
}

bool has_looked_in_vain(const RankState& earlier, const RankState& later) {
  return std::ranges::equal(earlier.waits, later.waits, [](const Wait& before, const Wait& after) {
    return before.since == after.since && after.looks >= before.looks + 2;
  });
}

// However long the network takes, what it holds may yet release its receiver.
void find_frames_on_their_way(Analysis& analysis) {
  for (const RankState& sender : analysis.ranks) {
    for (const auto& [peer, sent] : sender.frames_sent) {
      if (peer < 0 || peer >= std::ssize(analysis.ranks)) continue;
      const std::map<int, std::uint32_t>& received = analysis.ranks[peer].frames_received;
      const auto count = received.find(sender.rank);
      if (count == received.end() || count->second != sent) analysis.verdicts[peer].has_frames_coming = true;
    }
  }
}

// Frees every rank that free ones could release, and returns the rest.
Ranks never_released(const std::vector<std::vector<Need>>& needs, std::vector<char> free) {
  struct Waiter {
    int rank;
    std::size_t lacking;
  };
  std::vector<Waiter> waiters;
  std::vector<std::vector<std::size_t>> waiters_on(free.size());
  Ranks released;
  const auto release = [&](int rank) {
    if (!std::exchange(free[rank], true)) released.push_back(rank);
  };
  for (int rank = 0; rank < std::ssize(free); ++rank) {
    if (free[rank]) released.push_back(rank);
    for (const Need& need : needs[rank]) {
      for (const int other : need.ranks) waiters_on.at(other).push_back(waiters.size());
      waiters.push_back({rank, need.all ? need.ranks.size() : 1});
    }
  }
  for (int rank = 0; rank < std::ssize(free); ++rank) {
    if (std::ranges::any_of(needs[rank], [](const Need& need) { return need.all && need.ranks.empty(); }))
      release(rank);
  }
  for (int rank = 0; rank < std::ssize(free) && !released.empty(); ++rank) {
    if (std::ranges::any_of(needs[rank], &Need::anyone)) release(rank);
  }
  while (!released.empty()) {
    const int rank = released.back();
    released.pop_back();
    for (const std::size_t index : waiters_on[rank]) {
      if (--waiters[index].lacking == 0) release(waiters[index].rank);
    }
  }
  Ranks rest;
  for (int rank = 0; rank < std::ssize(free); ++rank) {
    if (!free[rank]) rest.push_back(rank);
  }
  return rest;
}

}  // namespace

bool is_finalizing(const RankState& state) {
  return state.life == RankState::Life::kEnded || state.call == "MPI_Finalize" ||
         state.call == "MPI_Session_finalize" || state.call == "exit";
}

const Message* collective_step(const Verdict& verdict) {
  for (const auto* queue : {&verdict.receives, &verdict.sends}) {
    const auto found = std::ranges::find(*queue, Traffic::kCollective, &Message::traffic);
    if (found != queue->end()) return &*found;
  }
  return nullptr;
}

Ranks missing_from(const Look& ranks, int rank, const Message& step) {
  Ranks missing;
  const Communicator* comm = ranks[rank].communicator(step.context);
  if (!comm || step.tag >= kCollectiveTags) return missing;
  for (const int member : comm->job_ranks()) {
    const Communicator* theirs = ranks.at(member).communicator(step.context);
    if (!theirs || theirs->collectives % kCollectiveTags <= step.tag) missing.push_back(member);
  }
  tidy(missing);
  return missing;
}

Analysis analyse(const Look& earlier, Look later) {
  Analysis analysis{.ranks = std::move(later)};
  const Look& ranks = analysis.ranks;
  analysis.verdicts.resize(ranks.size());
  std::vector<std::vector<Need>> needs(ranks.size());
  std::vector<char> free(ranks.size(), true), surely_free = free;
  Ranks before_init;
  for (const RankState& state : ranks) {
    if (state.life == RankState::Life::kBeforeInit) before_init.push_back(state.rank);
  }
  find_frames_on_their_way(analysis);
  for (const RankState& state : ranks) {
    Verdict& verdict = analysis.verdicts[state.rank];
    if (!before_init.empty() && state.life != RankState::Life::kBeforeInit) verdict.waits_for = before_init;
    if (state.waits.empty()) continue;
    needs[state.rank] = needs_of(ranks, state, verdict);
    surely_free[state.rank] = !is_stuck(state) || verdict.has_frames_coming;
    free[state.rank] = surely_free[state.rank] || !has_looked_in_vain(earlier.at(state.rank), state);
  }
  analysis.deadlocked = never_released(needs, free);
  analysis.settled = analysis.deadlocked == never_released(needs, surely_free);
  for (const int rank : analysis.deadlocked) analysis.verdicts[rank].deadlocked = true;
  analysis.findings = explain(analysis);
  return analysis;
}

}  // namespace belay::debug
