#include "guest/guest.h"

#include <arch/cpu.h>
#include <arch/guest_switch.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/prctl.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/export.h"
#include "base/restrictions.h"
#include "guest/arena.h"
#include "guest/descriptors.h"
#include "guest/dispatch.h"
#include "guest/loader.h"
#include "guest/signals.h"
#include "guest/state.h"
#include "guest/threads.h"

namespace belay::guest {
namespace {

Guest::Main boot_main = nullptr;
void* boot_argument = nullptr;

// The stub calls this on the guest's main thread.
[[noreturn]] void run_main_thread(const Linker* linker) {
  arch::syscall(SYS_prctl, PR_SET_NAME, "belay-backend");
  boot_main(*linker, boot_argument);
  state.thread_pointer = arch::thread_pointer();
  {
    const QuietLock::Held held(records_lock);
    post_event(state.booted_event);
  }
  // The thread stays, since the guest's locks know their owners by its id. Its thread-local data is the callers' now.
  for (;;) arch::syscall(SYS_ppoll, nullptr, 0, nullptr, nullptr);
}

int adopt_or_fail(long fd, std::string_view what) {
  fd = descriptors::adopt(fd);
  if (fd < 0) fail("cannot open {}: {}", what, errno_text(static_cast<int>(-fd)));
  return static_cast<int>(fd);
}

// A borrowed thread pointer would make rseq report another thread's CPU. One malloc arena saves 64 MiB of addresses
// for each thread, which matters under `ulimit -v`.
void add_tunables(std::vector<std::string>& environment) {
  constexpr std::string_view kName = "GLIBC_TUNABLES=";
  constexpr std::string_view kOurs = "glibc.pthread.rseq=0:glibc.malloc.arena_max=1";
  const auto given =
      std::find_if(environment.begin(), environment.end(), [&](auto& v) { return v.starts_with(kName); });
  if (given == environment.end()) {
    environment.push_back(fmt::format("{}{}", kName, kOurs));
  } else {
    *given += fmt::format(":{}", kOurs);
  }
}

void start(Program& program) {
  const QuietLock::Held held(records_lock);
  if (const long result = arena::open(); result < 0 || !descriptors::open()) {
    fail("cannot map memory for the MPI library at {:#x}: {}{}", kArenaBegin,
         errno_text(result < 0 ? static_cast<int>(-result) : ENOMEM), address_limit_hint());
  }
  state.booted_event = adopt_or_fail(arch::syscall(SYS_eventfd2, 0, EFD_CLOEXEC), "an eventfd");
  state.lost_event = adopt_or_fail(arch::syscall(SYS_eventfd2, 0, EFD_CLOEXEC), "an eventfd");
  if (!program.litter_folder.empty()) {
    const char* folder = program.litter_folder.c_str();
    state.litter_folder = adopt_or_fail(arch::syscall(SYS_openat, AT_FDCWD, folder, O_DIRECTORY | O_CLOEXEC), folder);
    arch::syscall(SYS_flock, state.litter_folder, LOCK_SH | LOCK_NB);
  }
  if (program.gift) {
    const int gift = adopt_or_fail(program.gift.release(), program.gift_variable);
    program.environment.push_back(fmt::format("{}={}", program.gift_variable, gift));
  }
  add_tunables(program.environment);
  const std::string entry = fmt::format("{:x}", reinterpret_cast<std::uintptr_t>(&run_main_thread));
  state.main_thread = start_program({program.stub, entry}, program.environment);
}

void clear_state() {
  state.process = 0;
  ++state.generation;
  state.inside = false;
  state.main_thread = 0;
  state.booted_event = state.lost_event = state.litter_folder = -1;
  unwrap_signal_handlers();
}

long monotonic_milliseconds() {
  timespec now{};
  arch::syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

}  // namespace

// A debugger does not know the guest's libraries. With this, belay_gdb.py takes a backtrace past their frames.
struct WayOut {
  const pid_t* thread;
  const volatile std::uintptr_t* stack;
  const char* code;
};
BELAY_EXPORT const WayOut belay_debug_way_out{&state.caller.thread, &state.caller.escape, belay_body_returns};

Guest::Guest(Program program, Main main, void* argument) {
  BELAY_ASSERT(state.process == 0);
  boot_main = main;
  boot_argument = argument;
  ++state.generation;
  state.switch_by_instruction = arch::can_write_thread_pointer() && !program.switch_by_system_call;
  state.loss = Loss::kNone;
  state.loss_claimed = false;
  state.process = static_cast<pid_t>(arch::syscall(SYS_getpid));
  prepare_dispatch();
  wrap_signal_handlers();
  try {
    start(program);
  } catch (...) {
    discard();
    throw;
  }
}

Guest::~Guest() {
  if (!forgotten_) discard();
}

void Guest::discard() {
  {
    // Reading /proc takes a descriptor, and the library may have failed for want of one.
    const QuietLock::Held held(records_lock);
    descriptors::disown(state.booted_event);
    arch::syscall(SYS_close, std::exchange(state.booted_event, -1));
  }
  if (state.main_thread != 0) end_guest_threads();
  {
    const QuietLock::Held held(records_lock);
    descriptors::close_all();
    arena::unmap_all();
  }
  clear_state();
}

void Guest::forget() {
  forgotten_ = true;
  state.loss_claimed = true;
  state.loss = Loss::kRevoked;
  records_lock.release_plainly();
  descriptors::forget();
  arena::forget();
  clear_state();
}

Guest::Boot Guest::await_boot(int interrupt, std::chrono::milliseconds patience) {
  pollfd events[] = {{state.lost_event, POLLIN, 0}, {state.booted_event, POLLIN, 0}, {interrupt, POLLIN, 0}};
  constexpr Boot kMeanings[] = {Boot::kLost, Boot::kDone, Boot::kInterrupted};
  const long deadline = monotonic_milliseconds() + patience.count();
  for (long left = patience.count(); left > 0; left = deadline - monotonic_milliseconds()) {
    timespec wait{left / 1000, left % 1000 * 1000000};
    if (arch::syscall(SYS_ppoll, events, std::size(events), &wait, nullptr) <= 0) continue;
    for (std::size_t i = 0; i < std::size(events); ++i) {
      if (events[i].revents != 0) return kMeanings[i];
    }
  }
  return Boot::kTimedOut;
}

// No system call, allocation or atomic read-modify-write, but for one gettid() per thread and guest.
__attribute__((no_stack_protector)) bool Guest::enter(void (*body)(void*), void* argument) {
  struct Identity {
    unsigned generation;
    pid_t thread;
  };
  thread_local Identity self [[gnu::tls_model("initial-exec")]];
  if (self.generation != state.generation) [[unlikely]] {
    self = {state.generation, static_cast<pid_t>(arch::syscall(SYS_gettid))};
  }
  const std::uintptr_t own_pointer = arch::thread_pointer();
  const bool by_instruction = state.switch_by_instruction;
  state.caller.thread_pointer = own_pointer;
  state.caller.thread = self.thread;
  state.caller.mask_changed = false;
  state.inside.store(true, std::memory_order_release);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  bool finished = false;
  if (state.loss.load(std::memory_order_acquire) == Loss::kNone) [[likely]] {
    arch::set_thread_pointer(state.thread_pointer, by_instruction);
    finished = belay_call_escapable(body, argument, &state.caller.escape);
    arch::set_thread_pointer(own_pointer, by_instruction);
  }
  state.inside.store(false, std::memory_order_release);
  return finished;
}

void Guest::give_up(const char* reason) {
  note_loss(Loss::kGaveUp, 0, reason);
  leave_guest();
}

std::byte* Guest::allocate(std::size_t bytes) {
  const QuietLock::Held held(records_lock);
  return arena::allocate(bytes);
}

int Guest::lost_descriptor() const { return state.lost_event; }

std::string Guest::why_lost() const {
  switch (state.loss.load()) {
    case Loss::kNone: break;
    case Loss::kExited: return fmt::format("called exit({})", state.loss_number);
    case Loss::kRaised:
      return state.loss_number == SIGABRT ? "aborted" : fmt::format("raised signal {}", state.loss_number);
    case Loss::kCrashed: return fmt::format("crashed with signal {}", state.loss_number);
    case Loss::kRevoked: return "was revoked";
    case Loss::kGaveUp: return state.loss_text;
  }
  return {};
}

void Guest::revoke() {
  note_loss(Loss::kRevoked, 0);
  pull_caller_out();
}

Freeze::Freeze() {
  if (state.process == 0) return;
  records_lock.acquire_plainly();
  try {
    descriptors_ = descriptors::list();
    threads_ = guest_threads();
  } catch (...) {
    records_lock.release_plainly();
    throw;
  }
}

Freeze::~Freeze() { records_lock.release_plainly(); }

}  // namespace belay::guest
