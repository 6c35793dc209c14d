// The part of a host that takes connections from its ranks.
#include "base/error.h"
#include "control/rank_link.h"
#include "runtime/daemon/host.h"

namespace belay::runtime {

void LocalHost::admit(Fd socket, int pid) {
  auto visitor = std::make_shared<Visitor>(Visitor{.pid = pid});
  const auto frame = [this, visitor](std::string_view bytes) {
    if (visitor->rank) return hear(*visitor->rank, control::decode_from_rank(bytes));
    greet(*visitor, bytes);
  };
  const auto closed = [this, visitor] {
    visitor->rank ? processes_.at(*visitor->rank)->link_closed() : void(visitors_.erase(visitor.get()));
  };
  visitors_[visitor.get()] = std::make_unique<io::Link>(loop_, std::move(socket), io::Link::Events{frame, closed});
}

void LocalHost::hear(int rank, const control::FromRank& message) {
  if (std::holds_alternative<control::EventsWaiting>(message)) return events_.collect();
  if (const auto* saved = std::get_if<control::Saved>(&message); saved && logging()) events_.saved(rank, saved->events);
  if (const auto* held = std::get_if<control::Held>(&message)) return on_held(rank, *held);
  crew_.hear(rank, message);
}

void LocalHost::greet(Visitor& visitor, std::string_view bytes) {
  std::unique_ptr<io::Link> link = std::move(visitors_.extract(&visitor).mapped());
  control::FromRank message;
  try {
    message = control::decode_from_rank(bytes);
    if (const auto* request = std::get_if<control::ShareMemory>(&message)) {
      Fd board = events_.share(request->key);
      return link->send(control::encode_message(control::SharedMemory{}),
                        board ? std::move(board) : segments_.share(*request));
    }
  } catch (const Failure& failure) {
    return link->send(control::encode_message(control::SharedMemory{failure.what()}));
  }
  const auto* hello = std::get_if<control::Hello>(&message);
  if (!hello || crew_.killed(hello->rank)) return;
  const std::string who = fmt::format("rank {} on {}", hello->rank, name_);
  if (hello->protocol > control::kRankProtocol) {
    return notify(notice::Fatal{who + " has a newer Belay in it than this one; use that to run it"});
  }
  if (!crew_.expects(hello->rank)) {
    return notify(notice::Fatal{fmt::format(
        "a second process of {} has called MPI_Init; start each MPI program by a `belay run` of its own, in place of "
        "any mpirun",
        who)});
  }
  visitor.rank = hello->rank;
  targets_[hello->rank] = {hello->rank, visitor.pid, hello->layout};
  processes_.at(hello->rank)->connect(std::move(link), visitor.pid);
  if (logging()) events_.joined(hello->rank, hello->events);
  crew_.joined(hello->rank, visitor.pid, hello->fingerprint);
}

}  // namespace belay::runtime
