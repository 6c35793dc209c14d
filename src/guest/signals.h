// Keeps the application's signal handlers off the guest's thread pointer, and the guest's crashes from the process.
//
// While there is a guest, every handler is entered through a trampoline, and faults and SIGPIPE are caught even if the
// application has no handler for them. sigaction() and its older forms are interposed, so the application sees only its
// own actions. Without a guest they go straight to libc.
#pragma once

#include <ucontext.h>

#include <csignal>

#include "guest/state.h"

namespace belay::guest {

// glibc's SIGSETXID, which its interface does not let an application block.
inline constexpr int kStopSignal = 33;

inline constexpr SignalSet kFaults = signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGFPE) | signal_bit(SIGILL);
inline constexpr SignalSet kGuestThreadMask = ~(kFaults | signal_bit(kStopSignal));

// From now on the application sees SIG_DFL in place of this handler of Belay's own.
using Handler = void (*)(int, siginfo_t*, void*);
void hide_handler(Handler handler);

// After state.process has been set, and after it has been cleared.
void wrap_signal_handlers();
void unwrap_signal_handlers();

// For a signal handler. If it interrupted a thread of the guest, that thread ends. If it interrupted a call into the
// guest, the call fails once the handler returns. Otherwise nothing happens.
void leave_guest_from_handler(ucontext_t& context);

}  // namespace belay::guest
