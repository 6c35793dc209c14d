#include "inline_calls.h"

#include <sys/syscall.h>

#include <algorithm>

#include "moves.h"

namespace belay::arch {
namespace {

constexpr std::size_t kLongestSetUp = 64;
constexpr std::uint32_t kCallNumbers = 1024;

struct SetUp {
  bool sets_number = false;
  bool sets_argument = false;
  std::optional<std::uint32_t> number;
};

// Nothing unless all of the code is moves.
std::optional<SetUp> read_set_up(const std::uint8_t* at, const std::uint8_t* end) {
  SetUp found;
  while (at < end) {
    const Move move = decode_move(at);
    if (move.form == Move::kOther || (at += move.length) > end) return std::nullopt;
    found.sets_argument |= move.target == Move::kRdi;
    found.sets_number |= move.target == Move::kRax;
    if (move.target == Move::kRax) found.number = move.value();
  }
  return found;
}

// Locks keep futex's number in another register while they loop, as libgomp's do.
bool mentions_futex(std::span<const std::uint8_t> code) {
  constexpr std::uint32_t kNumber = SYS_futex;
  return memmem(code.data(), code.size(), &kNumber, sizeof kNumber) != nullptr;
}

std::optional<InlineCall> call_at(std::span<const std::uint8_t> code, std::size_t offset) {
  for (std::size_t back = std::min(offset, kLongestSetUp); back > 0; --back) {
    const std::optional<SetUp> set_up = read_set_up(&code[offset - back], &code[offset]);
    if (!set_up) continue;
    if (set_up->number)
      return *set_up->number < kCallNumbers ? std::optional(InlineCall{offset, *set_up->number}) : std::nullopt;
    if (!set_up->sets_number || !set_up->sets_argument) return std::nullopt;
    const bool is_futex = mentions_futex(code.first(offset).last(std::min(offset, kInlineCallContext)));
    return InlineCall{offset, is_futex ? std::optional<long>(SYS_futex) : std::nullopt};
  }
  return std::nullopt;
}

}  // namespace

std::optional<InlineCall> next_inline_call(std::span<const std::uint8_t> code, std::size_t from) {
  // Its second byte is much the rarer, and memchr() much the faster search.
  for (std::size_t at = from; at + kMoveHeadBytes <= code.size(); ++at) {
    const void* second = std::memchr(&code[at + 1], kSyscallInstruction[1], code.size() - kMoveHeadBytes - at + 1);
    if (second == nullptr) break;
    at = static_cast<const std::uint8_t*>(second) - 1 - code.data();
    if (code[at] != kSyscallInstruction[0]) continue;
    if (const std::optional<InlineCall> call = call_at(code, at)) return call;
  }
  return std::nullopt;
}

}  // namespace belay::arch
