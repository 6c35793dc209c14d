// Runs the user's debugger as the foreground job of the launcher's terminal, as a shell would. Meanwhile the launcher
// is in the background, so that it reads no input and Ctrl-C does not reach it.
#pragma once

#include <termios.h>

#include <optional>

#include "runtime/io/loop.h"
#include "runtime/launch/system/process.h"

namespace belay::runtime {

class Foreground {
 public:
  explicit Foreground(io::Loop& loop) : poll_(loop) {}
  // Waits for the command, since the user is still at work in it.
  ~Foreground();

  // Does nothing while an earlier one runs. If the launcher has no terminal to give, the command runs without one.
  void start(const std::string& shell_line, const std::vector<std::string>& environment, io::Action ended);

 private:
  void take_terminal_back();

  Fd terminal_;
  termios modes_{};
  std::optional<launch::Process> process_;
  io::Timer poll_;
};

}  // namespace belay::runtime
