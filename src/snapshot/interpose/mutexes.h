// Lets a robust mutex report that its owner has died, also when that thread goes by an id from before a restore.
#pragma once

namespace belay::snapshot {

// Once, as early as can be.
void prepare_robust_mutexes();
// By each thread whose id is not the kernel's. Takes no lock.
void watch_robust_mutexes();

}  // namespace belay::snapshot
