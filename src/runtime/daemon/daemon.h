#pragma once

namespace belay::runtime {

// The whole life of `belay daemon`, the process that runs a job's ranks on one host. Returns its exit status.
int daemon_main();

}  // namespace belay::runtime
