#include "snapshot/writer.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <arch/context.h>
#include <arch/cpu.h>
#include <algorithm>
#include <csignal>
#include <cstring>

#include "base/error.h"
#include "base/fault_point.h"
#include "base/signal_set.h"
#include "snapshot/capture.h"
#include "snapshot/identity.h"
#include "snapshot/interpose/clocks.h"
#include "snapshot/proc/memory_use.h"
#include "snapshot/process.h"

namespace belay::snapshot {

// One page that the writer shares with the agent.
struct Mailbox {
  std::uint64_t bytes;
  std::uint64_t rewritten_pages;
  std::int64_t capture_time;  // of the CPU, which leaves out waits for the disk and for a turn
  std::int64_t fault_time;    // for one copy-on-write page; zero if not measured
  std::int64_t total_time;
  int error_number;
  bool synced;
  bool done;
  char error[3072];
};

namespace {

constexpr std::size_t kWriterStackBytes = 512 << 10;
constexpr std::size_t kMostUnsynced = 3000;  // within the usual hard limit on descriptors
constexpr std::size_t kProbePages = 256;
constexpr std::uint64_t kTrivialBytes = 16 << 20;

// What the last checkpoint showed.
struct Experience {
  double disk_bytes_per_second = 1e9;
  std::int64_t fault_time = 0;
  bool in_place_is_cheaper = false;
};
constinit Experience experience{};

struct Launch {
  const WriterJob& job;
  Mailbox& mailbox;
  int pipe;
  pid_t parent;
  bool cloned;
  bool write_behind;
  char* probe;  // kProbePages that the parent has touched, or null
};

template <std::size_t size>
void copy_text(std::string_view text, char (&to)[size]) {
  to[text.copy(to, size - 1)] = '\0';
}

std::int64_t kernel_time() {
  timespec now{};
  arch::syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
  return to_nanoseconds(now);
}

// ---- In the writer

// An inherited descriptor would keep the application's flock or pipe alive after the application has closed it. So the
// files to be synced are opened anew.
std::vector<File> swap_descriptors(const Launch& launch) {
  for (const int fd : numbered_entries(File::open(own_proc("fd"), O_RDONLY | O_DIRECTORY))) {
    if (fd != launch.pipe) arch::syscall(SYS_close, fd);
  }
  std::vector<File> files;
  if (!launch.job.options.durable) return files;
  const auto add = [&](const std::string& path) {
    std::optional<File> file = File::try_open(path, O_RDONLY | O_NONBLOCK);
    if (!file && errno == EACCES) file = File::try_open(path, O_WRONLY | O_NONBLOCK);
    if (file) files.push_back(std::move(*file));
    if (files.size() < kMostUnsynced) return;
    for (const File& each : std::exchange(files, {})) each.sync();
  };
  SavedProcess::raise_descriptor_limit();
  for (const OpenFile& file : launch.job.written_files) add(file.path);
  for (const std::string& path : launch.job.options.also_sync) add(path);
  for (const auto& [mapping, kind] : launch.job.areas) {
    if (kind == Area::Kind::kChanging && mapping.shared && !is_unlinked(mapping.path)) add(mapping.path);
  }
  return files;
}

bool has_changing_areas(const WriterJob& job) {
  return std::ranges::count(job.areas, Area::Kind::kChanging, &Area::kind);
}

// On a busy host the writer may not get a core for milliseconds, so it is waited for only where that matters.
bool is_awaited(const Launch& launch) {
  return !launch.cloned || launch.job.has_own_descriptors || has_changing_areas(launch.job);
}

void let_threads_go(const Launch& launch) {
  if (is_awaited(launch)) arch::syscall(SYS_write, launch.pipe, "", 1);
}

// Off the rank's own core if there is another, and first in line if memory runs out after all.
void keep_out_of_the_way() {
  cpu_set_t anywhere;
  std::memset(&anywhere, 0xff, sizeof anywhere);
  arch::syscall(SYS_sched_setaffinity, 0, sizeof anywhere, &anywhere);
  if (const auto score = File::try_open("/proc/self/oom_score_adj", O_WRONLY)) {
    arch::syscall(SYS_write, score->fd(), "1000", 4);
  }
}

std::int64_t time_one_fault(volatile char* pages) {
  const std::int64_t start = thread_cpu_time();
  for (std::size_t page = 0; page < kProbePages; ++page) pages[page * arch::kPageSize] = 2;
  return (thread_cpu_time() - start) / static_cast<std::int64_t>(kProbePages);
}

// Returns the files to sync.
std::vector<File> capture_memory(const Launch& launch) {
  const SaveOptions& options = launch.job.options;
  std::vector<File> unsynced = swap_descriptors(launch);
  const bool changing = has_changing_areas(launch.job);
  const auto go_on = [&] {
    let_threads_go(launch);
    keep_out_of_the_way();
  };
  if (launch.cloned && !changing) go_on();
  fault_point("image.begin");
  const std::int64_t start = thread_cpu_time();
  Capture capture(launch.job.areas,
                  {options.image, options.base, experience.disk_bytes_per_second, launch.write_behind});
  capture.read_changing_areas();
  if (launch.cloned && changing) go_on();
  if (launch.probe) launch.mailbox.fault_time = time_one_fault(launch.probe);
  store::image::ImageWriter::Result result = capture.finish(options, launch.job.entry);
  launch.mailbox.capture_time = thread_cpu_time() - start;
  launch.mailbox.bytes = result.bytes;
  launch.mailbox.rewritten_pages = result.rewritten_pages;
  if (!options.durable) result.unsynced.clear();
  for (File& file : result.unsynced) unsynced.push_back(std::move(file));
  fault_point("image.sync");
  return unsynced;
}

// Once the clone has let go of a page, the application's next write to it needs no copy.
void drop_large_areas(std::span<const Area> areas) {
  for (const auto& [mapping, kind] : areas) {
    if (kind == Area::Kind::kAnonymous && mapping.private_bytes >= kTrivialBytes &&
        !mapping.range.contains(arch::thread_pointer())) {
      arch::syscall(SYS_munmap, mapping.range.begin, mapping.range.size());
    }
  }
}

// In place, the agent is running again and has the same thread-local data. So this makes system calls and nothing else.
[[noreturn]] void sync_and_exit(const std::vector<File>& files, Mailbox& mailbox, std::int64_t start) {
  for (const File& file : files) {
    if (const long result = arch::syscall(SYS_fsync, file.fd()); result < 0 && result != -EINVAL) {
      mailbox.error_number = static_cast<int>(-result);
      copy_text(file.path(), mailbox.error);
    }
  }
  mailbox.total_time = kernel_time() - start;
  mailbox.synced = !files.empty();
  mailbox.done = true;
  arch::syscall(SYS_exit, 0);
  __builtin_unreachable();
}

void writer_main(void* erased) {
  const Launch launch = *static_cast<const Launch*>(erased);
  const std::int64_t start = kernel_time();
  set_signal_mask(kAllSignals);
  arch::syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
  if (arch::syscall(SYS_getppid) != launch.parent) arch::syscall(SYS_exit, 1);
  arch::syscall(SYS_prctl, PR_SET_NAME, "belay-writer");
  std::vector<File> unsynced;
  try {
    unsynced = capture_memory(launch);
  } catch (const std::exception& failure) {
    copy_text(failure.what(), launch.mailbox.error);
  }
  if (launch.mailbox.error[0]) arch::syscall(SYS_exit, 1);
  if (launch.cloned) {
    drop_large_areas(launch.job.areas);
  } else {
    let_threads_go(launch);
  }
  sync_and_exit(unsynced, launch.mailbox, start);
}

// ---- In the agent

// A clone would lack some pages that it needs, or see zeros. And the huge pages of blank memory are best not shared.
void advise_fork(std::span<const Area> areas, bool for_writer) {
  for (const auto& [mapping, kind] : areas) {
    const auto advise = [range = mapping.range](int advice) {
      arch::syscall(SYS_madvise, range.begin, range.size(), advice);
    };
    if (const Range huge = mapping.range.aligned_within(kHugePageBytes); kind == Area::Kind::kBlank && huge.size() != 0)
      arch::syscall(SYS_madvise, huge.begin, huge.size(), for_writer ? MADV_DONTFORK : MADV_DOFORK);
    if (mapping.has_flag("dc")) advise(for_writer ? MADV_DOFORK : MADV_DONTFORK);
    if (mapping.has_flag("wf")) advise(for_writer ? MADV_KEEPONFORK : MADV_WIPEONFORK);
  }
}

char* scratch_pages(heap::Scratch& scratch, std::size_t bytes) {
  void* pages = scratch.allocate(bytes);
  if (!pages) throw std::bad_alloc();
  return static_cast<char*>(pages);
}

// Returns the writer's end of the pipe.
Fd open_mailbox(Writer::State& state) {
  const long page =
      system_call(SYS_mmap, 0, sizeof(Mailbox), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  int ends[2];
  if (page > 0) state.mailbox = reinterpret_cast<Mailbox*>(page);
  if (page < 0 || system_call(SYS_pipe2, ends, O_CLOEXEC) < 0) fail_errno("cannot start the image's writer");
  state.pipe = set_aside(Fd(ends[0]));
  return Fd(ends[1]);
}

// Returns whether to wait for it.
bool launch_writer(Writer::State& state, const WriterJob& job) {
  std::uint64_t private_bytes = 0;
  for (const Area& area : job.areas) private_bytes += area.mapping.private_bytes;
  const std::uint64_t worst_case = (private_bytes + private_bytes / 8) * job.options.ranks_on_host;
  const bool must_stay = job.options.in_place || (worst_case > kTrivialBytes && worst_case > available_memory());

  const Fd writing_end = open_mailbox(state);
  const auto stack =
      reinterpret_cast<std::uintptr_t>(scratch_pages(state.scratch, kWriterStackBytes)) + kWriterStackBytes;
  Launch& launch = *new Launch{job,
                               *state.mailbox,
                               writing_end.get(),
                               real_pid(),
                               !must_stay && !experience.in_place_is_cheaper,
                               job.options.durable && (must_stay || !experience.in_place_is_cheaper),
                               nullptr};

  // With no exit signal, the application gets no SIGCHLD and its wait() does not see the writer.
  long pid = -1;
  if (launch.cloned) {
    if (experience.fault_time == 0 && private_bytes > kTrivialBytes) {
      launch.probe = scratch_pages(state.scratch, kProbePages * arch::kPageSize);
      std::memset(launch.probe, 1, kProbePages * arch::kPageSize);
    }
    advise_fork(job.areas, true);
    pid = arch::belay_clone(0, stack, 0, writer_main, &launch);
    advise_fork(job.areas, false);
  }
  if (pid < 0) {
    launch.cloned = false;
    launch.probe = nullptr;
    pid = arch::belay_clone(CLONE_VM, stack, 0, writer_main, &launch);
  }
  if (pid < 0) fail("cannot start the image's writer: {}; check `ulimit -u`", errno_text(static_cast<int>(-pid)));
  state.pid = static_cast<pid_t>(pid);
  return is_awaited(launch);
}

// The status, if a wait(__WALL) of the application's has not taken it.
int reap(Writer::State& state) {
  int status = 0;
  while (state.pid != 0 && arch::syscall(SYS_wait4, state.pid, &status, __WCLONE, nullptr) == -EINTR) {
  }
  state.pid = 0;
  return status;
}

void learn_from(const Mailbox& mailbox) {
  if (mailbox.fault_time != 0) experience.fault_time = mailbox.fault_time;
  const auto faults = static_cast<std::int64_t>(mailbox.rewritten_pages) * experience.fault_time;
  experience.in_place_is_cheaper = faults > mailbox.capture_time * 3 / 2;
  if (mailbox.synced && mailbox.bytes >= 4 * kTrivialBytes) {
    const std::int64_t waited = std::max(mailbox.total_time - mailbox.capture_time, mailbox.total_time / 2);
    experience.disk_bytes_per_second =
        std::min(1e9, 1e9 * static_cast<double>(mailbox.bytes) / static_cast<double>(waited));
  }
}

}  // namespace

Writer::State::~State() {
  if (pid != 0) arch::syscall(SYS_kill, pid, SIGKILL);
  reap(*this);
  if (mailbox) arch::syscall(SYS_munmap, mailbox, sizeof *mailbox);
}

void Writer::State::in_scratch(void (*body)(void*), void* argument) {
  char error[1024] = "";
  heap::divert(&scratch);
  try {
    body(argument);
  } catch (const std::exception& failure) {
    copy_text(failure.what(), error);
  }
  heap::divert(nullptr);
  if (error[0]) throw Failure(error);
}

void start_writer(Writer::State& state, const WriterJob& job) {
  state.in_scratch([&] {
    if (!launch_writer(state, job)) return;
    char go_on = 0;  // or the end of the pipe, if the writer has failed
    while (arch::syscall(SYS_read, state.pipe.get(), &go_on, 1) == -EINTR) {
    }
  });
}

Writer finished_writer(std::uint64_t bytes, bool shares_a_mapped_file) {
  auto state = std::make_unique<Writer::State>();
  state->shares_a_mapped_file = shares_a_mapped_file;
  open_mailbox(*state);
  state->mailbox->bytes = bytes;
  state->mailbox->done = true;
  return Writer(std::move(state));
}

void forget_writer(Writer::State& state) {
  new (&state) Writer::State;
  experience = {};
}

Writer::Writer(std::unique_ptr<State> state) : state_(std::move(state)) {}
Writer::Writer(Writer&&) noexcept = default;
Writer& Writer::operator=(Writer&&) noexcept = default;
Writer::~Writer() = default;

int Writer::fd() const { return state_->pipe.get(); }

bool Writer::needs_neighbours() const { return state_->shares_a_mapped_file; }

std::uint64_t Writer::result() {
  const int status = reap(*state_);
  const Mailbox& mailbox = *state_->mailbox;
  if (mailbox.error_number != 0) fail("cannot write {}: {}", mailbox.error, errno_text(mailbox.error_number));
  if (mailbox.error[0]) throw Failure(mailbox.error);
  if (!mailbox.done) {
    fail("the process that was writing the image was killed by signal {}; if memory ran out, leave more of it free",
         WTERMSIG(status));
  }
  learn_from(mailbox);
  return mailbox.bytes;
}

}  // namespace belay::snapshot
