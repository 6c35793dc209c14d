#include "cli/client.h"
#include "cli/command.h"

namespace belay::cli {

Action define_restart(Command& command) {
  auto request = std::make_shared<runtime::RestartRequest>();
  command.folder(request->folder);
  command.option("--from", "ID", "this checkpoint, not the newest good one",
                 [request](const std::string& text) { request->from = parse_number(text, 1, INT64_MAX); });
  command.option("-n,--ranks", "N", "refuse a job with another number of ranks", [request](const std::string& text) {
    request->ranks = static_cast<int>(parse_number(text, 1, runtime::kMostRanks));
  });
  command.text("--wdir", "DIR", "where the job's working directory has moved to", request->directory);
  command.flag("--force", "leave as they are the files that cannot be rolled back", request->force);
  request->amend = add_job_options(command);
  return [request] {
    request->folder = find_folder(request->folder);
    return runtime::restart(std::move(*request));
  };
}

}  // namespace belay::cli
