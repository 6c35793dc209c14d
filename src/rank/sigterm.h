// A batch system sends SIGTERM to every process of a job. With --dir, the launcher alone acts on it, and the daemon
// starts ranks with it blocked and ignored.
//
// The processes that a rank starts must outlive that signal too, or the checkpoint would hold their half-done work. But
// they must die of one that comes from inside the job, as from `timeout` or Python's Pool.terminate(). So they get it
// unblocked, with a handler that looks at the sender and that sigaction() shows as SIG_DFL.
#pragma once

namespace belay::rank {

// In MPI_Init.
void shield_from_sigterm();

}  // namespace belay::rank
