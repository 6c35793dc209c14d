#include "base/error.h"
#include "cli/client.h"
#include "cli/command.h"

namespace belay::cli {

Action define_stop(Command& command) {
  auto folder = std::make_shared<std::string>();
  command.folder(*folder);
  return [folder] {
    const Client client(*folder);
    if (!store::is_live(client.status().state)) {
      report(fmt::format("the job in {} is not running", client.folder()));
      return 0;
    }
    const control::Reply reply = client.ask(control::command::Stop{}, {.for_end = true});
    if (!reply.error.empty() && reply.error != kJobHasEnded) fail("{}", reply.error);
    return 0;
  };
}

}  // namespace belay::cli
