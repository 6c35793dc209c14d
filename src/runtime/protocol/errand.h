// The rounds and callbacks that one undertaking of the coordinator is waiting for. When a failure overtakes it, they
// are all dropped at once, so that no step needs to ask whether it is still wanted.
#pragma once

#include <memory>
#include <set>
#include <utility>

#include "runtime/protocol/relay.h"

namespace belay::runtime {

class Errand {
 public:
  explicit Errand(Root& root) : root_(root) {}
  Errand(const Errand&) = delete;
  ~Errand() { drop(); }

  Round ask(Task task, Ranks ranks, Root::Then then) {
    auto round = std::make_shared<Round>();
    *round = root_.ask(std::move(task), std::move(ranks), [this, round, then = std::move(then)](Answer answer) {
      rounds_.erase(*round);
      then(std::move(answer));
    });
    rounds_.insert(*round);
    return *round;
  }
  Round ask(Task task, Root::Then then) { return ask(std::move(task), {}, std::move(then)); }

  // A callback that does nothing after drop().
  template <class Callback>
  auto guard(Callback callback) {
    return [token = std::weak_ptr<int>(token_), callback = std::move(callback)](auto&&... arguments) {
      if (!token.expired()) callback(std::forward<decltype(arguments)>(arguments)...);
    };
  }

  void drop() {
    for (const Round round : std::exchange(rounds_, {})) root_.abandon(round);
    token_ = std::make_shared<int>();
  }

 private:
  Root& root_;
  std::set<Round> rounds_;
  std::shared_ptr<int> token_ = std::make_shared<int>();
};

}  // namespace belay::runtime
