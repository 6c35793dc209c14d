#include "snapshot/process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <arch/cpu.h>
#include <arch/signal_frame.h>
#include <algorithm>

#include "base/error.h"
#include "base/trust.h"
#include "snapshot/threads.h"

extern "C" void* __curbrk;  // glibc's idea of the break

namespace belay::snapshot {
namespace {

void refuse_children() {
  siginfo_t info{};
  if (arch::syscall(SYS_waitid, P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT, nullptr) == -ECHILD) return;
  std::string name;
  for (const auto& [tid, thread] : parked_threads()) {
    const std::string children = try_read_text(fmt::format("/proc/self/task/{}/children", thread->tid));
    if (const std::uint64_t child = Scanner(children).number()) {
      name = fmt::format(" ({}, pid {})", Scanner(try_read_text(fmt::format("/proc/{}/comm", child))).line(), child);
    }
  }
  fail("the process has a child process{}, which cannot be saved; checkpoint when it has ended", name);
}

prctl_mm_map read_layout() {
  const std::string text = read_text(own_proc("stat"));
  Scanner fields(std::string_view(text).substr(text.rfind(')') + 1));
  fields.word();
  std::uint64_t field[52] = {};  // numbered as in proc(5)
  for (std::size_t i = 4; i < std::size(field); ++i) field[i] = fields.number();
  return {.start_code = field[26],
          .end_code = field[27],
          .start_data = field[45],
          .end_data = field[46],
          .start_brk = field[47],
          .brk = static_cast<std::uint64_t>(arch::syscall(SYS_brk, 0)),
          .start_stack = field[28],
          .arg_start = field[48],
          .arg_end = field[49],
          .env_start = field[50],
          .env_end = field[51],
          .exe_fd = ~0U};
}

// The hard limit is the new host's.
void set_soft_limit(decltype(RLIMIT_STACK) resource, rlim_t wanted) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = std::min(wanted, limit.rlim_max);
  setrlimit(resource, &limit);
}

}  // namespace

SavedProcess::SavedProcess()
    : directory_(read_link(own_proc("cwd"))),
      file_mask_(arch::syscall(SYS_umask, 077)),
      may_use_matrix_registers_(arch::may_use_matrix_registers()) {
  arch::syscall(SYS_umask, file_mask_);
  refuse_children();
  if (is_unlinked(directory_)) fail("the working directory has been removed: {}", directory_);
  if (struct stat status{}; arch::syscall(SYS_newfstatat, AT_FDCWD, ".", &status, 0) == 0)
    directory_owner_ = status.st_uid;
  getrlimit(RLIMIT_STACK, &stack_limit_);
  getrlimit(RLIMIT_NOFILE, &descriptor_limit_);
  layout_ = read_layout();
  auxiliary_vector_ = read_text(own_proc("auxv"));
}

void SavedProcess::raise_descriptor_limit() { set_soft_limit(RLIMIT_NOFILE, RLIM_INFINITY); }

void SavedProcess::restore(const Reopening& reopening) const {
  const std::string directory = reopening.where_is(directory_);
  if (system_call(SYS_chdir, directory.c_str()) < 0) fail_errno("cannot enter the working directory {}", directory);
  refuse_substitute(directory, directory_owner_);
  arch::syscall(SYS_umask, file_mask_);
  set_soft_limit(RLIMIT_STACK, stack_limit_.rlim_cur);
  set_soft_limit(RLIMIT_NOFILE, descriptor_limit_.rlim_cur);
  if (may_use_matrix_registers_) arch::request_matrix_registers();
  restore_layout();
}

void SavedProcess::restore_layout() const {
  prctl_mm_map layout = layout_;
  layout.auxv = reinterpret_cast<__u64*>(const_cast<char*>(auxiliary_vector_.data()));
  layout.auxv_size = auxiliary_vector_.size();
  if (arch::syscall(SYS_prctl, PR_SET_MM, PR_SET_MM_MAP, &layout, sizeof layout, 0) == 0) return;
  // A kernel without CONFIG_CHECKPOINT_RESTORE keeps the restorer's break. Walled in, it makes malloc turn to mmap.
  const long end = arch::syscall(SYS_brk, 0);
  __curbrk = reinterpret_cast<void*>(end);
  arch::syscall(SYS_mmap, (end + arch::kPageSize - 1) & ~(arch::kPageSize - 1), arch::kPageSize, PROT_NONE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
}

}  // namespace belay::snapshot
