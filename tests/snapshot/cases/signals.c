#include <linux/futex.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <threads.h>

#include "case.h"

static atomic_int received[NSIG], value_sum, on_alternate_stack, finished, rounds[16];
static char alternate_stack[65536];

static void note_signal(int signal, siginfo_t* info, void* context) {
  ++received[signal];
  if (signal == SIGRTMIN) value_sum += info->si_value.sival_int;
  on_alternate_stack = (char*)context > alternate_stack && (char*)context < alternate_stack + sizeof alternate_stack;
}

static void handle(int signal) {
  const struct sigaction action = {.sa_sigaction = note_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  CHECK(!sigaction(signal, &action, NULL));
}

CASE(pending_signals) {
  const int signals[] = {SIGHUP, SIGWINCH, SIGRTMIN, SIGCHLD};
  sigset_t held, mask;
  sigemptyset(&held);
  for (int i = 0; i < 4; ++i) {
    handle(signals[i]);
    sigaddset(&held, signals[i]);
  }
  signal(SIGPIPE, SIG_IGN);
  sigaltstack(&(stack_t){alternate_stack, 0, sizeof alternate_stack}, NULL);
  sigprocmask(SIG_BLOCK, &held, NULL);
  CHECK(!raise(SIGHUP) && !kill(getpid(), SIGWINCH));
  CHECK(!sigqueue(getpid(), SIGRTMIN, (union sigval){40}) && !sigqueue(getpid(), SIGRTMIN, (union sigval){2}));
  await_restore();
  CHECK(!raise(SIGPIPE) && !received[SIGHUP] && !sigprocmask(SIG_UNBLOCK, &held, &mask));
  CHECK(sigismember(&mask, SIGHUP) && !sigismember(&mask, SIGUSR1) && on_alternate_stack);
  CHECK(received[SIGHUP] == 1 && received[SIGWINCH] == 1 && value_sum == 42);
  CHECK(!received[SIGCHLD] && wait(NULL) < 0 && errno == ECHILD);
}

static void tick(union sigval value) { value_sum += value.sival_int; }

CASE(timers) {
  timer_t deleted, periodic, distant;
  struct sigevent by_thread = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = tick, .sigev_value = {1}};
  CHECK(!timer_create(CLOCK_MONOTONIC, NULL, &deleted) && !timer_create(CLOCK_MONOTONIC, &by_thread, &periodic));
  CHECK(!timer_create(CLOCK_MONOTONIC, NULL, &distant) && !timer_delete(deleted));
  CHECK(!timer_settime(periodic, 0, &(struct itimerspec){{0, 5000000}, {0, 5000000}}, NULL));
  CHECK(!timer_settime(distant, 0, &(struct itimerspec){.it_value.tv_sec = 1000}, NULL));
  handle(SIGALRM);
  CHECK(!setitimer(ITIMER_REAL, &(struct itimerval){{0, 3000}, {0, 3000}}, NULL));
  await_restore();
  value_sum = received[SIGALRM] = 0;
  while (value_sum < 3 || received[SIGALRM] < 3) usleep(1000);
  struct itimerspec left;
  CHECK(!timer_gettime(distant, &left) && left.it_value.tv_sec > 800);
  const struct itimerspec later = {.it_value.tv_sec = (time_t)seconds(CLOCK_MONOTONIC) + 500};
  CHECK(!timer_settime(distant, TIMER_ABSTIME, &later, NULL) && !timer_gettime(distant, &left));
  CHECK(left.it_value.tv_sec > 300 && left.it_value.tv_sec <= 500 && !timer_delete(periodic));
}

CASE(clocks_go_on) {
  const clockid_t clocks[] = {CLOCK_MONOTONIC,        CLOCK_MONOTONIC_RAW,      CLOCK_BOOTTIME,
                              CLOCK_MONOTONIC_COARSE, CLOCK_PROCESS_CPUTIME_ID, CLOCK_THREAD_CPUTIME_ID};
  double before[6];
  while (seconds(CLOCK_THREAD_CPUTIME_ID) < 0.1) continue;
  for (int i = 0; i < 6; ++i) before[i] = seconds(clocks[i]);
  const clock_t spent = clock();
  await_restore();
  for (int i = 0; i < 6; ++i) CHECK(seconds(clocks[i]) >= before[i] && seconds(clocks[i]) < before[i] + 1000);
  struct rusage usage;
  CHECK(clock() >= spent && !getrusage(RUSAGE_SELF, &usage));
  timeradd(&usage.ru_utime, &usage.ru_stime, &usage.ru_utime);
  CHECK(usage.ru_utime.tv_sec > 0 || usage.ru_utime.tv_usec > 90000);
}

// True if the wait of 50 ms timed out.
static int wait_in_one_way(long way, int poller) {
  const struct timespec duration = {0, 50000000};
  const long deadline = (long)(seconds(CLOCK_MONOTONIC) * 1e9) + duration.tv_nsec;
  const struct timespec end = {deadline / 1000000000, deadline % 1000000000};
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
  pthread_mutex_lock(&mutex);
  sem_t semaphore;
  sem_init(&semaphore, 0, 0);
  sigset_t none;
  sigemptyset(&none);
  struct epoll_event event;
  int word = 0;
  switch (way) {
    case 0: return !usleep(50000);
    case 1: return !nanosleep(&duration, NULL);
    case 2: return !clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL);
    case 3: return !poll(NULL, 0, 50);
    case 4: return !select(0, NULL, NULL, NULL, &(struct timeval){0, 50000});
    case 5: return sem_clockwait(&semaphore, CLOCK_MONOTONIC, &end) < 0 && errno == ETIMEDOUT;
    case 6: return pthread_cond_clockwait(&condition, &mutex, CLOCK_MONOTONIC, &end) == ETIMEDOUT;
    case 7: return !epoll_wait(poller, &event, 1, 50);
    case 8: return sigtimedwait(&none, NULL, &duration) < 0 && errno == EAGAIN;
    case 9: return syscall(SYS_futex, &word, FUTEX_WAIT, 0, &duration) < 0 && errno == ETIMEDOUT;
    case 10: return !thrd_sleep(&duration, NULL);
    default: return syscall(SYS_futex, &word, FUTEX_WAIT_BITSET, 0, &end, NULL, ~0) < 0 && errno == ETIMEDOUT;
  }
}

static void* wait_again_and_again(void* way) {
  const int poller = epoll_create1(0);
  while (!finished) {
    const double start = seconds(CLOCK_MONOTONIC);
    CHECK(wait_in_one_way((long)way, poller));
    CHECK(seconds(CLOCK_MONOTONIC) - start > 0.049);
    ++rounds[(long)way];
  }
  return NULL;
}

static void* wait_for_signal(void* unused) {
  CHECK(pause() < 0 && errno == EINTR && received[SIGUSR2]);
  ++rounds[15];
  return unused;
}

static void* read_a_byte(void* fd) { return (void*)(long)reads((int)(long)fd, "x"); }

CASE(waits_are_not_interrupted) {
  enum { kWays = 12 };
  pthread_t waiters[kWays];
  int ends[2];
  CHECK(!pipe(ends));
  handle(SIGUSR2);
  for (long way = 0; way < kWays; ++way) waiters[way] = start(wait_again_and_again, (void*)way);
  const pthread_t pauser = start(wait_for_signal, NULL), reader = start(read_a_byte, (void*)(long)ends[0]);
  await_restore();
  for (int way = 0; way < kWays; ++way) {
    for (const int seen = rounds[way]; rounds[way] == seen;) usleep(1000);
  }
  finished = 1;
  for (int way = 0; way < kWays; ++way) join(waiters[way]);
  put(ends[1], "x");
  CHECK(join(reader));
  for (; !rounds[15]; usleep(1000)) CHECK(!pthread_kill(pauser, SIGUSR2));
}
