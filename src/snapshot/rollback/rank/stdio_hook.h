// stdio writes and closes through glibc's internal functions, which cannot be interposed. But it finds them in two
// tables of function pointers that glibc exports, so those entries are replaced.
#pragma once

namespace belay::snapshot::rollback {

// Only the first call does anything. Takes no lock of libc's. Throws a Failure if the tables are not as expected.
void hook_stdio();
// For where nobody could act on that.
void try_to_hook_stdio();

}  // namespace belay::snapshot::rollback
