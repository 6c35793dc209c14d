// Keeps timed waits right across a pause or a restore. A wait that parking interrupts is started again, so its timeout
// must be brought up to date: a relative one shrinks to what is left, and a deadline moves to the new kernel's clock.
// The interposers keep each thread's timeout in thread-local memory, where the parking handler can reach it.
#pragma once

#include <arch/signal_frame.h>

namespace belay::snapshot {

// For the parking handler, as the thread leaves it. `call` is the system call that is about to be repeated, or -1.
void refresh_timeout(arch::SignalFrame frame, long call);

// The futex system call, as made through syscall(). Returns minus the error number.
long timed_futex(long (&arguments)[6]);

}  // namespace belay::snapshot
