// Decodes the few instructions with which compilers set a system call up: mov, lea, movslq, xor, and arithmetic with a
// small constant. It uses no library, so it may run in the guest and beside parked threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

namespace belay::arch {

inline constexpr std::string_view kSyscallInstruction = "\x0f\x05";

// The bytes that decode_move() may look at to tell the length.
inline constexpr std::size_t kMoveHeadBytes = 5;

struct Move {
  enum Form : std::uint8_t {
    kOther,     // not one of those instructions
    kLoad,      // mov $constant,%reg
    kRelative,  // has an address that is relative to %rip
    kPlain,
  };
  enum Register : std::int8_t { kMemory = -1, kRax = 0, kRdi = 7 };

  Form form = kOther;
  std::size_t length = 0;
  int target = kMemory;
  const std::uint8_t* constant = nullptr;  // the four bytes that it moves, if they are in the instruction
  bool clears = false;

  std::optional<std::uint32_t> value() const {
    std::uint32_t number = 0;
    if (constant != nullptr) std::memcpy(&number, constant, sizeof number);
    return constant != nullptr || clears ? std::optional(number) : std::nullopt;
  }
};

inline Move decode_move(const std::uint8_t* instruction) {
  const std::uint8_t* at = instruction;
  const auto length = [&](int more) { return static_cast<std::size_t>(at - instruction + more); };
  if (*at == 0x64) ++at;  // %fs:
  const int rex = (*at & 0xf0) == 0x40 ? *at++ : 0;
  const std::uint8_t opcode = *at++;
  if ((opcode & 0xf8) == 0xb8) return {Move::kLoad, length((rex & 8) != 0 ? 8 : 4), (opcode & 7) | (rex & 1) << 3, at};

  const bool to_register = opcode == 0x8b || opcode == 0x8d || opcode == 0x63;
  if (!to_register && opcode != 0x89 && opcode != 0x31 && opcode != 0x83 && opcode != 0xc7) return {};
  const int mode = *at >> 6;
  const int first = (*at >> 3 & 7) | (rex & 4) << 1;
  const int operand = *at++ & 7;
  const int second = mode == 3 ? operand | (rex & 1) << 3 : Move::kMemory;
  const bool relative = mode == 0 && operand == 5;
  const bool indexed = mode != 3 && operand == 4;
  const bool absolute = indexed && mode == 0 && (*at & 7) == 5;
  at += indexed + (mode == 1 ? 1 : (mode == 2 || absolute || relative) ? 4 : 0);
  return {.form = relative ? Move::kRelative : Move::kPlain,
          .length = length(opcode == 0x83 ? 1 : (opcode == 0xc7 ? 4 : 0)),
          .target = to_register ? first : second,
          .constant = opcode == 0xc7 ? at : nullptr,
          .clears = opcode == 0x31 && first == second};
}

}  // namespace belay::arch
