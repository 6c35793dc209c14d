// A job that `belay doctor` runs in a child process and talks to. Where the job does not do as expected, a method
// throws a Failure with what the job said.
#pragma once

#include <optional>
#include <string>

#include "runtime/launch/system/process.h"
#include "runtime/run.h"

namespace belay::cli {

class Trial {
 public:
  explicit Trial(const runtime::RunRequest& request);
  explicit Trial(launch::Command command);

  void send(std::string_view input);

  // The rest of the next line of output that starts with `prefix`.
  std::string await_line(std::string_view prefix);

  // Ends its input, and waits for it to succeed.
  void finish();

 private:
  bool read_more();
  [[noreturn]] void blame();

  launch::Pipe input_;
  Fd output_;
  std::optional<launch::Process> process_;
  std::string unread_;
  std::string other_output_;
};

}  // namespace belay::cli
