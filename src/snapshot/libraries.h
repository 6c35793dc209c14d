// The dynamic loader knows a loaded library by its file's device and inode. After a restore those may belong to another
// file, and dlopen of that file would return the old library. So each gets the numbers of the file that is now mapped,
// which the mapping keeps from being used again.
//
// The application's threads are parked, perhaps inside the loader, so neither function calls it or takes its lock.
#pragma once

namespace belay::snapshot {

// Before a save.
void find_library_ids();
// After a restore.
void renew_library_ids();

}  // namespace belay::snapshot
