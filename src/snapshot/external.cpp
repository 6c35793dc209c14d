#include "snapshot/external.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/error.h"
#include "snapshot/descriptors/descriptors.h"
#include "snapshot/identity.h"
#include "snapshot/interpose/clocks.h"
#include "snapshot/interpose/ids.h"
#include "snapshot/libraries.h"
#include "snapshot/sharing.h"
#include "snapshot/writer.h"

namespace belay::snapshot {
namespace {

Fd write_request(const SaveOptions& options) {
  std::string words = fmt::format("{1}{0}{2}{0}{3}{0}", '\0', real_pid(), options.image, options.checkpoint);
  for (int fd = 0; fd < 3; ++fd) words += fmt::format("{}{}", standard_stream_inode(fd), '\0');
  for (const std::string& path : options.also_sync) words += path + '\0';
  Fd request(static_cast<int>(system_call(SYS_memfd_create, "request", MFD_CLOEXEC)));
  if (system_call(SYS_pwrite64, request.get(), words.data(), words.size(), 0) != std::ssize(words)) {
    fail_errno("cannot start {}", options.checkpointer);
  }
  return set_aside(std::move(request));
}

// Returns the pipe on which it answers. The two forks bypass the application's handlers, so the children make system
// calls only.
Fd start_checkpointer(const SaveOptions& options) {
  const Fd request = write_request(options);
  int ends[2];
  if (system_call(SYS_pipe2, ends, O_CLOEXEC) < 0) fail_errno("cannot start {}", options.checkpointer);
  Fd answers = set_aside(Fd(ends[0]));
  const Fd writing_end = set_aside(Fd(ends[1]));
  const std::vector<int> open = numbered_entries(File::open(own_proc("fd"), O_RDONLY | O_DIRECTORY));
  const char* path = std::getenv("PATH");
  const std::string setting = fmt::format("PATH={}", path ? path : "");
  const char* arguments[] = {options.checkpointer.c_str(), "dump", nullptr};
  const char* environment[] = {setting.c_str(), nullptr};

  const long child = system_call(SYS_clone, 0, 0, 0, 0, 0);
  if (child < 0) fail_errno("cannot start {}", options.checkpointer);
  if (child == 0 && arch::syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0) {
    arch::syscall(SYS_setsid);
    for (const int fd : open) arch::syscall(SYS_fcntl, fd, F_SETFD, FD_CLOEXEC);
    for (const int fd : options.excluded_descriptors) arch::syscall(SYS_fcntl, fd, F_SETFD, 0);
    arch::syscall(SYS_dup3, request.get(), 0, 0);
    arch::syscall(SYS_dup3, writing_end.get(), 1, 0);
    arch::syscall(SYS_dup3, writing_end.get(), 2, 0);
    arch::syscall(SYS_execve, arguments[0], arguments, environment);
  }
  if (child == 0) arch::syscall(SYS_exit, 0);
  arch::syscall(SYS_wait4, child, nullptr, __WCLONE, nullptr);
  return answers;
}

// It is written in one piece.
std::string read_answer(const Fd& answers) {
  char text[4096];
  long got = 0;
  while ((got = arch::syscall(SYS_read, answers.get(), text, sizeof text)) == -EINTR) {
  }
  return {text, static_cast<std::size_t>(std::max(got, 0L))};
}

Fd take_descriptor(long holder, int number) {
  const Fd process(static_cast<int>(system_call(SYS_pidfd_open, holder, 0)));
  Fd taken(static_cast<int>(process ? system_call(SYS_pidfd_getfd, process.get(), number, 0) : -1));
  if (!taken) fail_errno("cannot take a descriptor back from the checkpointer");
  return taken;
}

}  // namespace

Saved save_externally(const SaveOptions& options) {
  const SavedClocks clocks;
  const Fd answers = start_checkpointer(options);
  const auto holder = static_cast<long>(Scanner(read_answer(answers)).after("ready ").number());
  if (holder == 0) fail("cannot run {}", options.checkpointer);
  take_descriptor(holder, 0);  // nothing is let go unless it can be taken back
  for (const int fd : options.excluded_descriptors) arch::syscall(SYS_close, fd);
  arch::syscall(SYS_kill, holder, SIGUSR1);

  const std::string answer = read_answer(answers);
  Scanner words(answer);
  const std::string_view outcome = words.word();
  if (outcome == "restored") {
    arch::syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);  // the parent is the package's program
    ++restore_count;
    clocks.restore();
    renew_library_ids();
    note_standard_streams();
    return Restored{std::string(words.rest())};
  }
  for (const int fd : options.excluded_descriptors) {
    Fd taken = take_descriptor(holder, fd);
    taken.get() == fd ? void(taken.release()) : void(arch::syscall(SYS_dup3, taken.get(), fd, O_CLOEXEC));
  }
  if (outcome != "saved") throw Failure(std::string(words.rest()));
  return finished_writer(words.number(), shares_a_mapped_file(own_shared_mappings()));
}

}  // namespace belay::snapshot
