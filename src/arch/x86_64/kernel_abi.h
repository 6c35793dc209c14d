// How the kernel tells this CPU's system calls and programs from those of the others that it may run.
#pragma once

#include <elf.h>
#include <linux/audit.h>

#include <cstdint>

namespace belay::arch {

inline constexpr std::uint32_t kAuditArch = AUDIT_ARCH_X86_64;
inline constexpr std::uint32_t kFirstForeignCall = 0x40000000;  // x32 has the same tag
inline constexpr std::uint16_t kElfMachine = EM_X86_64;

// Newer than the oldest headers that Belay builds with.
inline constexpr long kFchmodat2 = 452;

}  // namespace belay::arch
