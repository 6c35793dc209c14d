// Entering and leaving the guest. The functions in assembly are in guest_switch.S.
#pragma once

#include <asm/prctl.h>
#include <sys/auxv.h>
#include <ucontext.h>

#include <arch/kernel_action.h>
#include <csignal>
#include <cstdint>

#include "syscall.h"

extern "C" {
// Calls body(argument) and returns true. Meanwhile *escape is non-zero, and belay_escape(escape) returns false instead.
bool belay_call_escapable(void (*body)(void*), void* argument, volatile std::uintptr_t* escape);
// Where `body` returns to, with *escape as the stack pointer.
extern const char belay_body_returns[];
[[noreturn]] void belay_escape(volatile std::uintptr_t* escape);
// Starts a thread at `entry` with the registers that execve leaves. Returns its id, or minus the error number.
long belay_start_program(unsigned long clone_flags, std::uintptr_t stack, std::uintptr_t entry);
void belay_guest_sigreturn();
}

namespace belay::arch {

// Linux allows the instruction from 5.9 on. It takes a thirtieth of the time of the system call.
inline bool can_write_thread_pointer() { return (getauxval(AT_HWCAP2) & 2) != 0; }

[[gnu::always_inline]] inline void set_thread_pointer(std::uintptr_t pointer, bool by_instruction) {
  if (__builtin_expect(by_instruction, true)) {
    asm volatile("wrfsbase %0" ::"r"(pointer) : "memory");
  } else {
    syscall(SYS_arch_prctl, ARCH_SET_FS, pointer);
  }
}

inline std::uintptr_t interrupted_stack(const ucontext_t& context) { return context.uc_mcontext.gregs[REG_RSP]; }

// Makes the return from a signal handler escape. A jump from the handler would lose the floating-point modes.
inline void escape_on_return(ucontext_t& context, volatile std::uintptr_t* escape) {
  context.uc_mcontext.gregs[REG_RIP] = reinterpret_cast<greg_t>(&belay_escape);
  context.uc_mcontext.gregs[REG_RDI] = reinterpret_cast<greg_t>(escape);
}

// An action that runs `function` with all signals blocked.
inline KernelAction action_calling(void (*function)(int, siginfo_t*, void*)) {
  constexpr unsigned long kHasRestorer = 0x04000000;
  return {function, SA_SIGINFO | SA_RESTART | kHasRestorer, belay_guest_sigreturn, ~std::uint64_t{0}};
}

}  // namespace belay::arch
