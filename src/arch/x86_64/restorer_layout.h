// What the restorer must know of the address space and the instruction set.
#pragma once

#include <cstdint>
#include <cstring>

namespace belay::arch {

inline constexpr std::uintptr_t kUserSpaceEnd = 0x7ffffffff000;

// Thread-local data lies below the thread pointer and the control block above. The block's words that point to itself:
inline constexpr std::size_t kSelfPointers[] = {0, 16};

inline void write_jump(char* code, const char* target) {
  const unsigned char jump[] = {0x48, 0xb8, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xe0};  // movabs $target,%rax; jmp *%rax
  std::memcpy(code, jump, sizeof jump);
  std::memcpy(code + 2, &target, sizeof target);
}

inline void write_return(char* code, std::int32_t value) {
  const unsigned char leave[] = {0x48, 0xc7, 0xc0, 0, 0, 0, 0, 0xc3};  // mov $value,%rax; ret
  std::memcpy(code, leave, sizeof leave);
  std::memcpy(code + 3, &value, sizeof value);
}

}  // namespace belay::arch
