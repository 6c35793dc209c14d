// Diverts chosen system calls of a library that has been mapped but has not run yet.
//
// It is the instructions that are patched, not the functions, since glibc inlines many calls and may have no symbols.
// A syscall instruction has two bytes and a jump needs five, so some neighbours move to a stub with it. They are found
// by their bytes; tests/guest checks the findings against a disassembler. All of this may run in the guest.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace belay::arch {

// The registers of a diverted call, as belay_syscall_entry lays them out.
struct SystemCall {
  long number;
  long argument[6];
};

// Serves a diverted call; the user of this header defines it. Returns the result, or minus the error number.
extern "C" long belay_on_guest_syscall(const SystemCall& call);

// Chooses the calls to divert, by number. Precedes everything below.
void divert_system_calls(std::span<const long> numbers);

// The whole instructions, as offsets in the code, that make way for a jump. One of them is the system call.
struct SyscallSite {
  std::size_t begin;
  std::size_t call;
  std::size_t end;
};

// The first site at or after `from` that may make one of the chosen calls.
std::optional<SyscallSite> next_syscall_site(std::span<const std::uint8_t> code, std::size_t from);

// Patches every site. Both spans are writable, and within 2 GiB of each other. Returns the number of sites, or
// nothing if `stubs` is too short.
std::optional<int> patch_system_calls(std::span<std::uint8_t> code, std::span<std::uint8_t> stubs);

}  // namespace belay::arch
