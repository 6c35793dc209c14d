#include "runtime/daemon/rank_process.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.h"
#include "control/rank_link.h"
#include "store/image/image.h"

namespace belay::runtime {
namespace {

using namespace std::chrono_literals;

std::size_t bytes_in_pipe(const Fd& pipe) {
  int bytes = 0;
  ioctl(pipe.get(), FIONREAD, &bytes);
  return bytes;
}

Fd without_blocking(Fd fd) {
  fcntl(fd.get(), F_SETFL, O_NONBLOCK);
  return fd;
}

}  // namespace

InputPipe::InputPipe(io::Loop& loop, std::uint64_t offset, std::function<void(std::uint64_t)> taken)
    : taken_(std::move(taken)), written_(offset) {
  launch::Pipe pipe;
  read_ = std::move(pipe.read);
  write_ = without_blocking(std::move(pipe.write));
  watch_.emplace(loop, write_.get(), [this] { feed(); });
  watch_->want(false);
}

void InputPipe::add(const Input& input) {
  const std::uint64_t next = written_ + waiting_.size();
  if (last_ || input.offset > next || input.offset + input.bytes.size() < next) return;
  waiting_.append(input.bytes, next - input.offset);
  last_ = input.last;
  feed();
}

void InputPipe::feed() {
  if (const ssize_t written = write(write_.get(), waiting_.data(), waiting_.size()); written > 0) {
    waiting_.erase(0, written);
    taken_(written_ += written);
  }
  watch_->want(false, !waiting_.empty());
  if (!last_ || !waiting_.empty()) return;
  watch_.reset();
  write_.reset();
}

std::uint64_t InputPipe::consumed() const { return written_ - bytes_in_pipe(read_); }

// Whichever end is closed first, the other one reports it.
Lifeline::Lifeline(pid_t group) {
  launch::kill_when_ready(pipe_.read, -group);
  launch::kill_when_ready(pipe_.write, -group);
}

RankProcess::RankProcess(io::Loop& loop, const RankCommand& command, std::uint64_t input_offset, Events events)
    : events_(std::move(events)), restoring_(command.restoring), patience_(loop) {
  launch::Pipe pipes[2], report;
  const Fd nothing = Fd::open("/dev/null", O_RDONLY);
  if (command.reads_input) input_.emplace(loop, input_offset, events_.input_taken);
  for (const Stream stream : {Stream::kOut, Stream::kErr}) {
    OutputPipe& pipe = output_[static_cast<int>(stream)];
    pipe.read = without_blocking(std::move(pipes[static_cast<int>(stream)].read));
    pipe.watch.emplace(loop, pipe.read.get(), [this, stream] {
      read_output(stream);
      review();
    });
  }
  report_ = without_blocking(std::move(report.read));
  child_ = spawn_rank(command, {input_ ? input_->rank_end() : nothing.get(), pipes[0].write.get(), pipes[1].write.get(),
                                report.write.get()});
  groups_.try_emplace(child_, child_);
}

RankProcess::~RankProcess() {
  signal(SIGKILL);
  if (!wait_status_) TEMP_FAILURE_RETRY(waitpid(child_, nullptr, 0));
}

void RankProcess::connect(std::unique_ptr<io::Link> link, pid_t pid) {
  link_ = std::move(link);
  rank_ = pid;
  report_.reset();
  if (const pid_t group = getpgid(pid); group > 1 && group != getpgrp()) groups_.try_emplace(group, group);
}

void RankProcess::send(const control::ToRank& message, Fd descriptor) {
  if (link_) link_->send(control::encode_message(message), std::move(descriptor));
}

void RankProcess::link_closed() {
  link_.reset();
  vanished_ = !events_.leaving();
  // The exit status of the process, or of its wrapper, tells more if it comes.
  if (vanished_ && !ending_) patience_.once(rank_ == child_ ? 1000ms : 100ms, [this] { kill(); });
  review();
}

void RankProcess::input(const Input& input) {
  if (input_) input_->add(input);
}

void RankProcess::throttle(bool throttled) {
  held_up_ |= throttled_ = throttled;
  for (OutputPipe& pipe : output_) {
    if (pipe.watch) pipe.watch->want(!throttled);
  }
}

std::size_t RankProcess::read_output(Stream stream) {
  OutputPipe& pipe = output_[static_cast<int>(stream)];
  char block[65536];
  const ssize_t got = read(pipe.read.get(), block, sizeof block);
  if (got > 0) events_.output(stream, std::string(block, got));
  if (got > 0 && wait_status_) late_bytes_ += got;
  if (got == 0) pipe.watch.reset();
  return std::max<ssize_t>(got, 0);
}

std::uint64_t RankProcess::drain() {
  for (const Stream stream : {Stream::kOut, Stream::kErr}) {
    // No more than is there now, since another process may keep writing.
    std::size_t left = bytes_in_pipe(output_[static_cast<int>(stream)].read);
    for (std::size_t got = 1; left > 0 && got > 0; left -= std::min(left, got)) got = read_output(stream);
  }
  return input_ ? input_->consumed() : 0;
}

void RankProcess::signal(int number) const {
  for (const auto& [group, lifeline] : groups_) {
    // A child that has only just been forked has no group yet.
    if (::kill(-group, number) != 0 && group == child_ && !wait_status_) ::kill(child_, number);
  }
}

void RankProcess::kill() {
  killed_ = true;
  signal(SIGKILL);
  if (wait_status_ && !ending_) patience_.once({}, [this] { review(); });
}

void RankProcess::reap() {
  int status = 0;
  if (wait_status_ || waitpid(child_, &status, WNOHANG) != child_) return;
  if (link_) link_->receive();
  wait_status_ = status;
  review();
}

void RankProcess::review() {
  if (!wait_status_ || ending_) return;
  if (*wait_status_ == 0 && !killed_ && !vanished_) {
    if (link_ && rank_ != child_) return;
    // A filter such as tee may still be passing on the last lines.
    if (output_[0].watch || output_[1].watch) {
      if (!patience_.pending()) await_filters();
      return;
    }
  }
  ending_ = true;
  patience_.cancel();
  link_.reset();
  clear_away(5000);
}

void RankProcess::await_filters() {
  // No filter holds this much, so what writes more is a process that has been left running.
  constexpr std::size_t kMostLateBytes = std::size_t{16} << 20;
  held_up_ = throttled_;
  patience_.once(1000ms, [this] { held_up_&& late_bytes_ < kMostLateBytes ? await_filters() : kill(); });
}

void RankProcess::clear_away(int attempts_left) {
  std::erase_if(groups_, [](const auto& entry) { return ::kill(-entry.first, SIGKILL) != 0; });
  if (!groups_.empty() && attempts_left > 0) return patience_.once(1ms, [=, this] { clear_away(attempts_left - 1); });
  groups_.clear();
  drain();
  for (OutputPipe& pipe : output_) pipe.watch.reset();
  events_.ended(death());
}

Death RankProcess::death() const {
  const int wait_status = wait_status_.value_or(0);
  if (WIFSIGNALED(wait_status)) return {.signal = WTERMSIG(wait_status)};
  const int status = WEXITSTATUS(wait_status);
  if (vanished_ && rank_ != child_) return {.signal = status > 128 && status < 128 + NSIG ? status - 128 : SIGKILL};

  char text[4096];
  std::string complaint(text, std::max<ssize_t>(report_ ? read(report_.get(), text, sizeof text) : 0, 0));
  while (complaint.ends_with('\n')) complaint.pop_back();
  if (complaint.empty() || !restoring_) return {.status = status, .complaint = complaint};
  return {.status = 1, .complaint = complaint, .damaged = status == store::image::kStatusDamaged};
}

}  // namespace belay::runtime
