// Named places where a test can make Belay fail. When BELAY_FAULTS names a folder, a point fires if a file of its name
// is in it. The first process to get there removes the file and does what it says:
//
//   kill   dies by SIGKILL
//   stop   stops by SIGSTOP, so that the test can kill the whole job at just this step
//   full   throws the Failure of a full disk
#pragma once

#include <string_view>

namespace belay {

// Takes no lock, so it may run while other threads are parked.
void fault_point(std::string_view name);

}  // namespace belay
