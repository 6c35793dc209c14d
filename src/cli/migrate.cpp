#include "base/error.h"
#include "base/path.h"
#include "cli/client.h"
#include "cli/command.h"
#include "runtime/launch/hosts/hosts.h"

namespace belay::cli {

Action define_migrate(Command& command) {
  auto folder = std::make_shared<std::string>();
  auto request = std::make_shared<control::command::Migrate>();
  command.folder(*folder);
  command.option("--mpi", "LIB", "auto, mpich, openmpi, or the path of a library or its prefix",
                 [request](const std::string& text) { request->mpi = parse_library(text); });
  command.flag("--shm", "keep traffic within a host on the built-in transport", request->shm);
  command.option("--hostfile", "FILE", "the new hosts",
                 [request](const std::string& text) { request->hostfile = absolute_path(text); });
  command.text("--hosts", "A,B", "the new hosts, as a:2,b,node[01-04]", request->hosts);
  return [folder, request] {
    if (!request->mpi && !request->shm && request->hostfile.empty() && request->hosts.empty()) {
      fail("say where the job is to go, with --mpi, --hostfile or --hosts");
    }
    const control::Reply reply = Client(*folder).ask(*request);
    if (!reply.error.empty()) fail("the job has not moved: {}", reply.error);
    return 0;
  };
}

}  // namespace belay::cli
