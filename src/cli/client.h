// How a command finds the job that the user means, and talks to it.
#pragma once

#include <string>

#include "control/commands.h"
#include "store/status.h"

namespace belay::cli {

using control::kJobHasEnded;

// `given`, or if that is empty the only job folder in the working directory. Throws a Failure.
std::string find_folder(const std::string& given);

struct Waiting {
  bool for_end = false;          // after a good reply, until the launcher has exited
  std::int64_t timeout_ms = 0;   // after which the coordinator should have replied; 0 for none
  std::int64_t slack_ms = 3000;  // for that reply to arrive
};

class Client {
 public:
  // With no folder it takes the one job that runs in the working directory, else the one job folder in it, else the
  // one job that this user runs on this host. Throws a Failure if there are none or several.
  explicit Client(const std::string& folder);

  const std::string& folder() const { return folder_; }
  const store::Status& status() const { return status_; }

  void require_running() const;
  // Throws a Failure if the job was not running. If it ends without a reply, the error is kJobHasEnded.
  control::Reply ask(const control::Command& command, Waiting waiting = {}) const;

 private:
  control::Reply ask_by_mail(const std::string& request, Waiting waiting) const;

  std::string given_;
  std::string folder_;
  store::Status status_;
};

}  // namespace belay::cli
