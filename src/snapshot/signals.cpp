#include "snapshot/signals.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "snapshot/identity.h"
#include "snapshot/interpose/clocks.h"
#include "snapshot/interpose/ids.h"
#include "snapshot/proc/proc.h"

namespace belay::snapshot {
namespace {

// Addressed to the sender's own thread id, which the kernel takes for its process and which allows any si_code.
void queue_for_process(const siginfo_t& info) { arch::syscall(SYS_rt_sigqueueinfo, real_tid(), info.si_signo, &info); }

// What came from outside, such as the SIGTERM that asked for this checkpoint, is not for the restored process.
bool is_from_outside(const siginfo_t& info) {
  return (info.si_code == SI_USER || info.si_code == SI_QUEUE) && info.si_pid != real_pid() && info.si_pid != getpid();
}

// Null if it has ended.
const Thread* parked_thread(pid_t tid) {
  for (const auto& [first_tid, thread] : parked_threads()) {
    if (thread->tid == tid) return thread;
  }
  return nullptr;
}

}  // namespace

SavedSignals::SavedSignals() {
  for (int signal = 1; signal < NSIG; ++signal) {
    arch::syscall(SYS_rt_sigaction, signal, nullptr, &actions_[signal], sizeof(std::uint64_t));
  }
  list_timers();
  read_timers();
  // A timer that fired meanwhile would be saved both as due and as pending. One that keeps firing will not miss a tick.
  for (int attempt = 0; attempt < 3; ++attempt) {
    pending_.clear();
    note_pending_for_process();
    for (const auto& [tid, thread] : parked_threads()) {
      if (thread->has_pending_signals || !timers_.empty()) note_pending_for(*thread);
    }
    if (!read_timers()) break;
  }
}

void SavedSignals::list_timers() {
  if (!has_created_timers()) return;
  const std::optional<File> file = File::try_open("/proc/self/timers", O_RDONLY);
  if (!file) fail("the process has POSIX timers, which a kernel without CONFIG_CHECKPOINT_RESTORE does not list");
  const std::string text = file->read_all();
  for (Scanner entry = Scanner(text).after("ID:"); entry; entry = entry.after("\nID:")) {
    Timer timer;
    timer.id = static_cast<int>(entry.number());
    Scanner signal = entry.after("signal:");
    timer.event.sigev_signo = static_cast<int>(signal.number());
    timer.event.sigev_value.sival_ptr = reinterpret_cast<void*>(signal.number(16));
    timer.clock = static_cast<clockid_t>(entry.after("ClockID:").number());
    if (const pid_t tid = thread_of_clock(timer.clock)) {
      timer.clocked = parked_thread(tid);
      timer.clock = CLOCK_THREAD_CPUTIME_ID;  // if it has ended the timer reads as stopped, and any clock will do
    }
    const std::string_view notify = entry.after("notify:").word();
    timer.event.sigev_notify = notify.starts_with("none") ? SIGEV_NONE : SIGEV_SIGNAL;
    if (Scanner tid = Scanner(notify).after("/tid.")) {
      timer.thread = parked_thread(static_cast<pid_t>(tid.number()));
      timer.event.sigev_notify = timer.thread ? SIGEV_THREAD_ID : SIGEV_NONE;
    }
    timers_.push_back(timer);
  }
  std::ranges::sort(timers_, {}, &Timer::id);
}

// True if one has fired since the last reading.
bool SavedSignals::read_timers() {
  bool fired = false;
  const auto compare = [&](std::int64_t before, std::int64_t now) {
    fired |= before != 0 && (now == 0 || now > before);
  };
  const auto microseconds = [](const itimerval& timer) {
    return timer.it_value.tv_sec * 1'000'000 + timer.it_value.tv_usec;
  };
  for (std::size_t which = 0; which < interval_timers_.size(); ++which) {
    const itimerval before = interval_timers_[which];
    arch::syscall(SYS_getitimer, which, &interval_timers_[which]);
    compare(microseconds(before), microseconds(interval_timers_[which]));
  }
  for (Timer& timer : timers_) {
    const timespec before = timer.setting.it_value;
    arch::syscall(SYS_timer_gettime, timer.id, &timer.setting);
    compare(to_nanoseconds(before), to_nanoseconds(timer.setting.it_value));
  }
  return fired;
}

// The only way to read a pending signal's details is to take it, so each is put back.
void SavedSignals::note_pending_for_process() {
  const std::uint64_t any = ~signal_bit(kParkSignal);
  const timespec at_once{};
  std::vector<siginfo_t> taken;
  for (siginfo_t info; arch::syscall(SYS_rt_sigtimedwait, &any, &info, &at_once, sizeof any) > 0;)
    taken.push_back(info);
  for (siginfo_t& info : taken) {
    queue_for_process(info);
    if (is_from_outside(info)) continue;
    if (info.si_code == SI_USER || info.si_code == SI_QUEUE) info.si_pid = getpid();  // which outlasts a restore
    pending_.push_back({nullptr, info});
  }
}

// Another thread's signals can only be counted. Their details are those of the timer that sends them, if any.
void SavedSignals::note_pending_for(const Thread& thread) {
  const std::string status = read_text(fmt::format("/proc/self/task/{}/status", thread.tid));
  const std::uint64_t signals = Scanner(status).after("\nSigPnd:").number(16) & ~signal_bit(kParkSignal);
  for (int signal = 1; signal < NSIG; ++signal) {
    if (!(signals & signal_bit(signal))) continue;
    siginfo_t info{};
    info.si_signo = signal;
    info.si_code = SI_TKILL;
    for (const Timer& timer : timers_) {
      if (timer.thread != &thread || timer.event.sigev_signo != signal) continue;
      if (info.si_code == SI_TIMER && to_nanoseconds(timer.setting.it_value) != 0) continue;
      info.si_code = SI_TIMER;
      info.si_value = timer.event.sigev_value;
    }
    pending_.push_back({&thread, info});
  }
}

void SavedSignals::restore_actions() const {
  for (int signal = 1; signal < NSIG; ++signal) {
    arch::syscall(SYS_rt_sigaction, signal, &actions_[signal], nullptr, sizeof(std::uint64_t));
  }
}

void SavedSignals::restore_timers_and_pending() const {
  for (const auto& [thread, info] : pending_) {
    if (!thread) {
      queue_for_process(info);
    } else if (info.si_code == SI_TKILL) {
      arch::syscall(SYS_tgkill, real_pid(), thread->tid, info.si_signo);
    } else {
      arch::syscall(SYS_rt_tgsigqueueinfo, real_pid(), thread->tid, info.si_signo, &info);
    }
  }
  for (std::size_t which = 0; which < interval_timers_.size(); ++which) {
    itimerval timer = interval_timers_[which];
    // A periodic timer whose signal is pending reads as stopped.
    if (!timerisset(&timer.it_value) && which == ITIMER_REAL) timer.it_value = timer.it_interval;
    arch::syscall(SYS_setitimer, which, &timer, nullptr);
  }
  for (const Timer& timer : timers_) {
    sigevent event = timer.event;
    if (timer.thread) event._sigev_un._tid = timer.thread->tid;
    const clockid_t clock = timer.clocked ? clock_of_thread(timer.clocked->tid) : timer.clock;
    // The kernel hands out ids in sequence, so those of deleted timers are used up first.
    for (int id = -1; id != timer.id;) {
      if (id >= 0) arch::syscall(SYS_timer_delete, id);
      if (system_call(SYS_timer_create, clock, &event, &id) < 0) fail_errno("cannot create timer {}", timer.id);
      if (id > timer.id) fail("cannot create timer {}: this kernel numbers timers in another way", timer.id);
    }
    arch::syscall(SYS_timer_settime, timer.id, 0, &timer.setting, nullptr);
  }
}

}  // namespace belay::snapshot
