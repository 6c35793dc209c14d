// Finds the system calls that machine code makes itself, not through libc.
//
// The instruction's two bytes also occur inside other instructions, about once in 50 kB. They count only where the
// instructions just before them set up a call's number and its first argument, or a constant number.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace belay::arch {

// How much of the code before and after a call is looked at.
inline constexpr std::size_t kInlineCallContext = 512;

struct InlineCall {
  std::size_t offset;
  std::optional<long> number;  // none if it may be any
};

// The first at or after `from`.
std::optional<InlineCall> next_inline_call(std::span<const std::uint8_t> code, std::size_t from);

}  // namespace belay::arch
