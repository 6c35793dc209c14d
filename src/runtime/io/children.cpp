#include "runtime/io/children.h"

#include <algorithm>

namespace belay::runtime::io {

std::chrono::milliseconds beat_period(const Options& options) {
  return std::chrono::milliseconds(std::max<std::int64_t>(options.host_timeout_ms / kBeatsToLoss, 1));
}

void Children::connect(int number, Fd socket) {
  Child& child = children_[number];
  child.link = std::make_unique<Link>(
      loop_, std::move(socket),
      Link::Events{[this, number](std::string_view bytes) { events_.message(number, decode_up(bytes)); },
                   [this, number] { lose(number, "its daemon has died"); }});
  for (const std::string& bytes : std::exchange(child.backlog, {})) child.link->send(bytes);
}

void Children::expect(int child) { children_[child].expected = true; }

void Children::beat() {
  std::vector<std::pair<int, const char*>> silent;
  for (auto& [number, child] : children_) {
    if (child.link) {
      child.link->beat();
      if (child.link->silent_beats() > kBeatsToLoss + kBeatsOfMargin)
        silent.emplace_back(number, "it has stopped answering");
    } else if (child.expected && ++child.beats_expected > kBeatsToLoss + kBeatsOfMargin) {
      silent.emplace_back(number, "it has not been heard from since its parent was lost");
    }
  }
  for (const auto& [number, cause] : silent) lose(number, cause);
}

bool Children::any_connected() const {
  return std::any_of(children_.begin(), children_.end(), [](const auto& each) { return each.second.link != nullptr; });
}

void Children::send(const std::vector<int>& children, const Down& message) {
  if (children.empty()) return;
  const std::string bytes = encode_down(message);
  for (const int number : children) {
    Child& child = children_[number];
    child.link ? child.link->send(bytes) : child.backlog.push_back(bytes);
  }
}

void Children::cut(int child) { children_.erase(child); }

void Children::lose(int child, const std::string& cause) {
  if (children_.erase(child) != 0) events_.lost(child, cause);
}

}  // namespace belay::runtime::io
