#include "runtime/launch/attempt.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <tuple>

namespace belay::launch {

Attempt::Attempt(runtime::io::Loop& loop, Command command, const std::optional<std::string>& ticket) {
  if (!ticket) {
    process_.emplace(command);
    return;
  }
  Pipe input, output;
  command.input = input.read.get();
  command.output = output.write.get();
  process_.emplace(command);
  write_all(input.write.get(), *ticket, "a daemon's ticket");
  output_ = std::move(output.read);
  fcntl(output_.get(), F_SETFL, O_NONBLOCK);
  readable_.emplace(loop, output_.get(), [this] {
    read_output();
    if (on_output_ && !succeeded_) on_output_();
  });
}

void Attempt::succeed() {
  read_output();
  printed_.clear();
  succeeded_ = true;
}

const std::string& Attempt::output() {
  read_output();
  return printed_;
}

void Attempt::read_output() {
  constexpr std::size_t kKept = 1 << 16;
  if (!output_) return;
  char block[kKept];
  const ssize_t got = read(output_.get(), block, sizeof block);
  if (got < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (got <= 0) {
    readable_.reset();
    output_.reset();
  } else if (succeeded_) {
    std::ignore = write(STDERR_FILENO, block, got);
  } else {
    printed_.append(block, got);
    if (printed_.size() > kKept) printed_.erase(0, printed_.size() - kKept);
  }
}

}  // namespace belay::launch
