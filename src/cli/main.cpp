#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/restrictions.h"
#include "cli/command.h"
#include "runtime/daemon/daemon.h"

namespace belay::cli {
namespace {

int run_command(int argc, char** argv) {
  const std::string_view called = argv[0];
  const std::string_view name = called.substr(called.rfind('/') + 1);
  if (name.starts_with("mpiexec") || name.starts_with("mpirun")) return mpiexec_main(argc, argv);
  if (argc == 2 && argv[1] == std::string_view("daemon")) return runtime::daemon_main();
  return dispatch(
      {
          {"run", "start a job, in the foreground", define_run},
          {"restart", "continue a job from its newest good checkpoint", define_restart},
          {"checkpoint", "checkpoint a running job; returns once that is committed", define_checkpoint},
          {"status", "show a job's ranks, hosts, library, checkpoints and recoveries", define_status},
          {"stop", "end a job's processes", define_stop},
          {"verify", "check every image of every checkpoint", define_verify},
          {"migrate", "move a running job to another library or other hosts", define_migrate},
          {"chaos", "kill ranks or hosts of a running job at random, to try its recovery", define_chaos},
          {"why", "show who waits for whom in a running job, and name deadlocks", define_why},
          {"debug", "attach gdb to a rank, with MPI handles readable", define_debug},
          {"release", "let ranks go on that are held for a debugger", define_release},
          {"launch", "be one rank under the site's own srun, mpiexec or mpirun", define_launch},
          {"doctor", "check a site, layer by layer", define_doctor},
          {"probe", "", define_probe},
      },
      argc, argv);
}

}  // namespace
}  // namespace belay::cli

int main(int argc, char** argv) {
  // Or else the first files that Belay opens would be taken for the standard streams.
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
  try {
    return belay::cli::run_command(argc, argv);
  } catch (const std::bad_alloc&) {
    belay::report("out of memory" + belay::address_limit_hint());
    return 1;
  } catch (const std::exception& failure) {
    belay::report(failure.what());
    return 1;
  }
}
