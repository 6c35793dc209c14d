#include "runtime/protocol/crew.h"

#include <algorithm>
#include <csignal>
#include <cstring>

#include "base/error.h"

namespace belay::runtime {
namespace {

using notice::Fate;

bool comes_from_outside(int signal) {
  return signal == SIGKILL || signal == SIGTERM || signal == SIGINT || signal == SIGHUP;
}

std::string signal_name(int signal) {
  const char* name = sigabbrev_np(signal);
  return name ? fmt::format("SIG{}", name) : fmt::format("signal {}", signal);
}

}  // namespace

void Crew::obey(const Order& order) {
  std::erase_if(waits_,
                [&](const Wait& wait) { return std::count(order.open.begin(), order.open.end(), wait.round) == 0; });
  if (const auto* task = std::get_if<task::Start>(&order.task)) return start(order, *task);

  std::optional<Goal> goal;
  for (auto& [rank, member] : members_) {
    if (includes(order.ranks, rank)) goal = instruct(order, rank, member);
  }
  if (!goal) return hands_.answer(order.round, {});
  waits_.push_back({order.round, order.ranks, *goal});
  settle();
}

void Crew::start(const Order& order, const task::Start& start) {
  Answer answer;
  for (int rank = 0; rank < std::ssize(start.placement); ++rank) {
    if (!includes(order.ranks, rank)) continue;
    members_.erase(rank);
    if (start.placement[rank] != self_) continue;
    Member& member = members_[rank] = {.life = order.round, .base = source_of(start.sources, rank)};
    try {
      answer.pids[rank] = member.pid = hands_.spawn(rank, start);
    } catch (const Failure& failure) {
      ended(rank, {.status = 1, .complaint = failure.what()});
    }
  }
  hands_.answer(order.round, std::move(answer));
}

std::optional<Crew::Goal> Crew::instruct(const Order& order, int rank, Member& member) {
  using Next = std::optional<Goal>;
  const auto tell = [&](const control::ToRank& message) -> Next {
    if (member.alive && member.joined) hands_.tell(rank, message);
    return std::nullopt;
  };
  const Overloaded cases{
      [&](const task::Attach& attachment) -> Next {
        member.attach = attachment;
        ++member.debt(Goal::kAttached).replies;
        if (member.joined) attach(rank, member);
        return Goal::kAttached;
      },
      [&](const task::Resume&) { return tell(control::Resume{}); },
      [&](const task::Quiesce& quiesce) -> Next {
        request(rank, member, Goal::kQuiet, control::Quiesce{quiesce.recovering, quiesce.whole_job});
        return Goal::kQuiet;
      },
      [&](const task::Save& plan) -> Next {
        save(rank, member, plan);
        return Goal::kSaved;
      },
      [&](const task::AwaitImages&) -> Next { return Goal::kWritten; },
      [&](const task::Outcome& outcome) {
        if (outcome.committed) member.base = outcome.checkpoint;
        return tell(control::Outcome{outcome.checkpoint, outcome.committed, order.ranks.empty()});
      },
      [&](const task::Detach&) -> Next {
        request(rank, member, Goal::kDetached, control::Detach{});
        return Goal::kDetached;
      },
      [&](const task::RelieveLog&) { return tell(control::RelieveLog{}); },
      [&](const task::AwaitFinalize&) -> Next { return Goal::kFinalizing; },
      [&](const task::Finalize&) {
        member.finalized = true;
        return tell(control::Finalized{});
      },
      [&](const task::AwaitExit&) -> Next { return Goal::kExited; },
      [&](const task::Signal& signal) -> Next {
        if (member.alive) hands_.signal(rank, signal.number);
        return std::nullopt;
      },
      [&](const task::Kill&) -> Next {
        member.failed = true;
        if (member.alive) hands_.kill(rank);
        return Goal::kGone;
      },
      [](const auto&) -> Next { return std::nullopt; },
  };
  return std::visit(cases, order.task);
}

void Crew::request(int rank, Member& member, Goal goal, const control::ToRank& message) {
  ++member.debt(goal).replies;
  if (member.alive) hands_.tell(rank, message);
}

void Crew::attach(int rank, Member& member) {
  const std::optional<task::Attach> attachment = std::exchange(member.attach, std::nullopt);
  try {
    if (attachment && member.alive) hands_.attach(rank, *attachment);
  } catch (const Failure& failure) {
    --member.debt(Goal::kAttached).replies;
    member.debt(Goal::kAttached).error = failure.what();
  }
}

void Crew::save(int rank, Member& member, const task::Save& save) {
  try {
    request(rank, member, Goal::kSaved, hands_.plan_image(rank, save, member.base));
  } catch (const Failure& failure) {
    member.debt(Goal::kSaved).error = failure.what();
  }
}

bool Crew::expects(int rank) const {
  const auto found = members_.find(rank);
  return found != members_.end() && found->second.alive && !found->second.joined;
}

bool Crew::killed(int rank) const { return !members_.contains(rank) || members_.at(rank).failed; }

bool Crew::leaving(int rank) const {
  const Member& member = members_.at(rank);
  return member.finalized || member.failed || member.exit_status;
}

void Crew::joined(int rank, int pid, const std::string& fingerprint) {
  Member& member = members_.at(rank);
  member.joined = true;
  member.pid = pid;
  if (std::exchange(fingerprint_, fingerprint) != fingerprint) hands_.notify(notice::Joined{rank, fingerprint});
  attach(rank, member);
  settle();
}

void Crew::hear(int rank, const control::FromRank& message) {
  Member& member = members_.at(rank);
  const auto repay = [&](Goal goal, const std::string& error) {
    Debt& debt = member.debt(goal);
    debt = {std::max(debt.replies - 1, 0), error};
  };
  const Overloaded cases{
      [&](const control::Attached& attached) {
        library_ = attached.library;
        repay(Goal::kAttached, attached.error);
      },
      [&](const control::Quiet& quiet) { repay(Goal::kQuiet, quiet.error); },
      [&](const control::Saved& saved) {
        member.together = saved.together;
        member.debt(Goal::kWritten).replies += saved.error.empty() ? 1 : 0;
        repay(Goal::kSaved, saved.error);
      },
      [&](const control::Written& written) {
        member.image_bytes = written.bytes;
        repay(Goal::kWritten, written.error);
      },
      [&](const control::Detached&) { repay(Goal::kDetached, ""); },
      [&](const control::Finalizing&) { member.finalizing = true; },
      [&](const control::Abort& abort) {
        hands_.drain(rank);
        fail_rank(rank, Fate::kGaveUp, abort.status, abort.reason);
      },
      [&](const control::Exiting& exiting) { member.exit_status = exiting.status & 0xff; },
      [&](const control::BackendLost& lost) {
        if (member.failed) return;
        hands_.notify(notice::BackendLost{fmt::format("the MPI library failed in {}: {}", name(rank), lost.reason)});
      },
      [&](const control::Replay& replay) {
        hands_.notify(notice::Replay{rank, replay.state, replay.reason, member.life});
      },
      [&](const control::LogPressure& pressure) {
        hands_.notify(notice::LogPressure{rank, pressure.receiver, pressure.mutual});
      },
      [](const auto&) {},
  };
  std::visit(cases, message);
  settle();
}

void Crew::ended(int rank, const Death& death) {
  Member& member = members_.at(rank);
  member.alive = false;
  member.status = death.status;
  if (!death.complaint.empty()) {
    const std::string reason = fmt::format("{}: {}", name(rank), death.complaint);
    fail_rank(rank, death.damaged ? Fate::kDamaged : Fate::kGaveUp, death.status, reason);
  } else if (death.signal != 0) {
    const std::string reason = fmt::format("{} was killed by {}", name(rank), signal_name(death.signal));
    fail_rank(rank, comes_from_outside(death.signal) ? Fate::kKilled : Fate::kCrashed, 128 + death.signal, reason);
  } else if (member.joined && !member.finalized) {
    const int status = member.exit_status.value_or(death.status);
    fail_rank(rank, Fate::kGaveUp, std::max(status, 1),
              fmt::format("{} exited with status {} without calling MPI_Finalize", name(rank), status));
  } else if (!member.joined && death.status != 0) {
    fail_rank(rank, Fate::kGaveUp, death.status, fmt::format("{} exited with status {}", name(rank), death.status));
  } else if (!member.joined && !std::exchange(told_never_joined_, true)) {
    hands_.notify(notice::NeverJoined{rank});
  }
  settle();
}

void Crew::fail_rank(int rank, Fate fate, int status, std::string reason) {
  Member& member = members_.at(rank);
  if (std::exchange(member.failed, true)) return;
  hands_.notify(notice::RankFailed{rank, fate, status, std::move(reason), member.life});
}

std::string Crew::name(int rank) const { return fmt::format("rank {} on {}", rank, host_); }

void Crew::settle() {
  std::erase_if(waits_, [&](const Wait& wait) {
    std::optional<Answer> answer = result(wait);
    if (answer) hands_.answer(wait.round, std::move(*answer));
    return answer.has_value();
  });
}

bool Crew::reached(Member& member, Goal goal) {
  switch (goal) {
    case Goal::kFinalizing: return member.finalizing;
    case Goal::kExited:
    case Goal::kGone: return !member.alive;
    default: return member.debt(goal).replies == 0;
  }
}

std::optional<Answer> Crew::result(const Wait& wait) {
  Answer answer;
  bool whole = true;
  for (auto& [rank, member] : members_) {
    if (!includes(wait.ranks, rank)) continue;
    if (!reached(member, wait.goal)) {
      whole = false;
    } else if (wait.goal < Goal::kFinalizing && answer.error.empty() && !member.debt(wait.goal).error.empty()) {
      answer.error = fmt::format("{}: {}", name(rank), member.debt(wait.goal).error);
    }
  }
  // In these two steps the ranks wait for each other.
  answer.urgent = !answer.error.empty() && (wait.goal == Goal::kAttached || wait.goal == Goal::kQuiet);
  if (answer.urgent) return answer;
  if (!whole) return std::nullopt;

  for (auto& [rank, member] : members_) {
    if (!includes(wait.ranks, rank)) continue;
    switch (wait.goal) {
      case Goal::kAttached: answer.merge({.library = library_, .pids = {{rank, member.pid}}}); break;
      case Goal::kQuiet: answer.merge({.input_offset = hands_.drain(rank)}); break;
      case Goal::kSaved: answer.merge({.together = member.together}); break;
      case Goal::kWritten: answer.bytes[rank] = member.image_bytes; break;
      case Goal::kExited: answer.merge({.status = member.status}); break;
      default: break;
    }
  }
  const bool all_dead =
      std::none_of(members_.begin(), members_.end(), [](const auto& each) { return each.second.alive; });
  if (wait.goal == Goal::kDetached || (wait.goal == Goal::kGone && all_dead)) hands_.drop_world();
  return answer;
}

}  // namespace belay::runtime
