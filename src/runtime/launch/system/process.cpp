#include "runtime/launch/system/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstring>
#include <tuple>

#include "base/error.h"
#include "base/program.h"

namespace belay::launch {
namespace {

// Runs between fork and exec in a process that may have had threads: up to the body it makes system calls only.
[[noreturn]] void become(const Command& command, char** words, char** environment, pid_t parent) {
  if (command.terminal < 0) {
    setsid();
  } else {
    setpgid(0, 0);
    tcsetpgrp(command.terminal, getpid());
  }
  if (!command.outlives_us) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(1);
  }
  const int null = open("/dev/null", O_RDWR | O_CLOEXEC);
  dup2(command.input >= 0 ? command.input : null, STDIN_FILENO);
  dup2(command.output >= 0 ? command.output : null, STDOUT_FILENO);
  if (command.output >= 0) dup2(command.output, STDERR_FILENO);
  if (!command.directory.empty()) std::ignore = chdir(command.directory.c_str());
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);

  environ = environment;
  if (command.body) {
    closefrom(STDERR_FILENO + 1);
    _exit(command.body());
  }
  execvp(words[0], words);
  const auto piece = [](const char* text) { return iovec{const_cast<char*>(text), std::strlen(text)}; };
  const iovec line[] = {piece(words[0]), piece(": "), piece(errno_text(errno)), piece("\n")};
  std::ignore = writev(STDERR_FILENO, line, std::size(line));
  _exit(127);
}

}  // namespace

std::vector<std::string> own_environment() {
  std::vector<std::string> environment;
  for (char** entry = environ; *entry; ++entry) environment.emplace_back(*entry);
  return environment;
}

void set_variable(std::vector<std::string>& environment, const std::string& setting) {
  const std::string prefix = setting.substr(0, setting.find('=') + 1);
  std::erase_if(environment, [&](const std::string& entry) { return entry.starts_with(prefix); });
  environment.push_back(setting);
}

Process::Process(const Command& command) {
  std::vector<char*> words = exec_list(command.words);
  std::vector<char*> environment = exec_list(command.environment);
  const pid_t parent = getpid();
  // A handler of ours must not run in the child.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pid_ = fork();
  if (pid_ == 0) become(command, words.data(), environment.data(), parent);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (pid_ < 0) fail_errno("cannot start {}", command.words[0]);
}

Process::~Process() {
  if (status()) return;
  kill(-pid_, SIGKILL);
  signal(SIGKILL);  // in case it has no group yet
  wait_until(Clock::now() + std::chrono::seconds(1));
}

std::optional<int> Process::status() {
  if (status_) return status_;
  int raw = 0;
  const pid_t got = waitpid(pid_, &raw, WNOHANG);
  if (got > 0) status_ = WIFEXITED(raw) ? WEXITSTATUS(raw) : 128 + WTERMSIG(raw);
  if (got < 0) status_ = 255;  // A daemon that reaps orphaned ranks has taken this one too.
  return status_;
}

std::optional<int> Process::wait_until(Clock::time_point deadline) {
  constexpr useconds_t kLongestNap = 5000;
  for (useconds_t nap = 50; !status() && Clock::now() < deadline; nap = std::min(nap + nap / 4, kLongestNap))
    usleep(nap);
  return status_;
}

void Process::signal(int number) const {
  if (!status_) kill(pid_, number);
}

Pipe::Pipe() {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) fail_errno("cannot make a pipe");
  read.reset(ends[0]);
  write.reset(ends[1]);
}

void kill_when_ready(const Fd& fd, pid_t target) {
  fcntl(fd.get(), F_SETOWN, target);
  fcntl(fd.get(), F_SETSIG, SIGKILL);
  fcntl(fd.get(), F_SETFL, O_ASYNC);
}

bool wait_for(int fd, short events, Clock::time_point deadline) {
  for (pollfd entry{fd, events, 0};;) {
    const long left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    const int ready = poll(&entry, 1, static_cast<int>(std::clamp<long>(left, 0, INT_MAX)));
    if (ready >= 0 || errno != EINTR) return ready > 0;
  }
}

Finished run_to_end(Command command, Clock::duration limit) {
  const Clock::time_point deadline = Clock::now() + limit;
  Pipe output;
  command.output = output.write.get();
  Process process(command);
  output.write.reset();
  Finished finished;
  for (char block[4096]; Clock::now() < deadline && wait_for(output.read.get(), POLLIN, deadline);) {
    const ssize_t got = TEMP_FAILURE_RETRY(read(output.read.get(), block, sizeof block));
    if (got <= 0) break;
    finished.output.append(block, got);
  }
  finished.status = process.wait_until(deadline);
  return finished;
}

}  // namespace belay::launch
