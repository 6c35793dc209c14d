#include "transport/loopback.h"

namespace belay::transport {
namespace {

constexpr std::size_t kLoopbackFrame = 32 << 10;
constexpr std::size_t kLoopbackWords = (128 << 10) / sizeof(std::uint64_t);

std::size_t words_for(std::size_t bytes) { return (bytes + sizeof(std::uint64_t) - 1) / sizeof(std::uint64_t); }

}  // namespace

Limits Loopback::limits() const {
  return {.frame = kLoopbackFrame + 64, .fragment = kLoopbackFrame, .eager = 64 << 10, .must_fetch = false};
}

std::byte* Loopback::reserve(int /*peer*/, std::size_t bytes) {
  const std::size_t start = written_.size();
  if (start > kLoopbackWords) return nullptr;
  written_.resize(start + 1 + words_for(bytes));
  written_[start] = bytes;
  return reinterpret_cast<std::byte*>(&written_[start + 1]);
}

bool Loopback::poll(Inlet& inlet) {
  if (written_.empty()) return false;
  reading_.swap(written_);  // the inlet may send more
  for (std::size_t at = 0; at < reading_.size(); at += 1 + words_for(reading_[at])) {
    inlet.on_frame(rank_, reinterpret_cast<const std::byte*>(&reading_[at + 1]), reading_[at]);
  }
  reading_.clear();
  return true;
}

}  // namespace belay::transport
