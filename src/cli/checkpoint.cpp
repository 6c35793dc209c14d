#include "base/error.h"
#include "cli/client.h"
#include "cli/command.h"

namespace belay::cli {

Action define_checkpoint(Command& command) {
  auto folder = std::make_shared<std::string>();
  auto request = std::make_shared<control::command::Checkpoint>();
  command.folder(*folder);
  command.flag("--stop", "then end the job, with status 75", request->stop);
  command.option("--timeout", "TIME", "call the checkpoint off after so long; the job goes on",
                 [request](const std::string& text) { request->timeout_ms = parse_milliseconds(text); });
  return [folder, request] {
    const control::Reply reply =
        Client(*folder).ask(*request, {.for_end = request->stop, .timeout_ms = request->timeout_ms});
    if (!reply.error.empty()) fail("no checkpoint was made: {}", reply.error);
    fmt::print("checkpoint {} committed in {}\n", reply.checkpoint, reply.folder);
    return 0;
  };
}

}  // namespace belay::cli
