#include "cli/doctor/trial.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.h"
#include "runtime/launch/system/text.h"

namespace belay::cli {
namespace {

// Longer than the runtime's own deadlines, whose messages say more.
constexpr std::chrono::seconds kTrialSilence(120);

launch::Command command_for(const runtime::RunRequest& request) {
  const auto body = [&request] {
    try {
      return runtime::run(request);
    } catch (const Failure& failure) {
      report(failure.what());
      return 1;
    }
  };
  return {.words = {"belay"}, .body = body};
}

}  // namespace

Trial::Trial(const runtime::RunRequest& request) : Trial(command_for(request)) {}

Trial::Trial(launch::Command command) {
  launch::Pipe output;
  command.input = input_.read.get();
  command.output = output.write.get();
  process_.emplace(command);
  output_ = std::move(output.read);
}

void Trial::send(std::string_view input) { write_all(input_.write.get(), input, "to the test job"); }

std::string Trial::await_line(std::string_view prefix) {
  for (;;) {
    const std::size_t end = unread_.find('\n');
    if (end == std::string::npos) {
      if (!read_more()) blame();
      continue;
    }
    const std::string line = unread_.substr(0, end);
    unread_.erase(0, end + 1);
    if (line.starts_with(prefix)) return line.substr(prefix.size());
    other_output_ += line + "\n";
  }
}

void Trial::finish() {
  input_.write.reset();
  while (read_more()) continue;
  if (process_->wait_until(launch::Clock::now() + kTrialSilence) != 0) blame();
  // Such as that the start had to be flat.
  write_all(STDERR_FILENO, other_output_ + unread_, "standard error");
}

bool Trial::read_more() {
  if (!launch::wait_for(output_.get(), POLLIN, launch::Clock::now() + kTrialSilence)) {
    fail(
        "the test job has been silent for {} s; check that the MPI library's own launcher can run a job on these hosts",
        kTrialSilence.count());
  }
  char block[4096];
  const ssize_t got = TEMP_FAILURE_RETRY(read(output_.get(), block, sizeof block));
  if (got > 0) unread_.append(block, got);
  return got > 0;
}

void Trial::blame() {
  const std::string output = other_output_ + unread_;
  if (const std::optional<std::string> complaint = launch::last_complaint(output)) fail("{}", *complaint);
  fail("the test job failed: {}", launch::last_words(output));
}

}  // namespace belay::cli
