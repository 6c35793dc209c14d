#include <fenv.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "case.h"

static atomic_int done, caught;
static __thread long own_number;

static void* keep_number(void* number) {
  own_number = (long)number;
  const pid_t tid = gettid();
  while (!done) usleep(50000);
  CHECK(gettid() == tid && syscall(SYS_gettid) == tid);
  return (void*)own_number;
}

CASE(many_threads) {
  pthread_t threads[300];
  for (long i = 0; i < 300; ++i) threads[i] = start(keep_number, (void*)i);
  await_restore();
  done = 1;
  for (long i = 0; i < 300; ++i) CHECK(join(threads[i]) == (void*)i);
}

CASE(held_locks) {
  pthread_mutex_t recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
  pthread_mutex_t checked = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
  pthread_rwlock_t exclusive = PTHREAD_RWLOCK_INITIALIZER;
  CHECK(!pthread_mutex_lock(&recursive) && !pthread_mutex_lock(&checked) && !pthread_rwlock_wrlock(&exclusive));
  await_restore();
  CHECK(!pthread_mutex_trylock(&recursive) && !pthread_mutex_unlock(&recursive) && !pthread_mutex_unlock(&recursive));
  CHECK(!pthread_mutex_unlock(&checked) && !pthread_rwlock_unlock(&exclusive) && !pthread_rwlock_trywrlock(&exclusive));
}

static void* hold_until_done(void* mutex) {
  CHECK(!pthread_mutex_lock(mutex));
  ++caught;
  while (!done) usleep(1000);
  usleep(20000);  // so that the other thread waits in the kernel
  return mutex;
}

static void* hold_and_unlock(void* mutex) {
  CHECK(!pthread_mutex_unlock(hold_until_done(mutex)));
  return NULL;
}

static int lock_after_other_thread(int (*set)(pthread_mutexattr_t*, int), int value, void* (*other)(void*)) {
  static pthread_mutex_t mutex;
  pthread_mutexattr_t attributes;
  CHECK(!pthread_mutexattr_init(&attributes) && !set(&attributes, value) && !pthread_mutex_init(&mutex, &attributes));
  start(other, &mutex);
  while (!caught) usleep(1000);
  await_restore();
  done = 1;
  return pthread_mutex_lock(&mutex);
}

CASE(priority_inheriting_mutex) {
  CHECK(lock_after_other_thread(pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT, hold_and_unlock) == 0);
}

CASE(robust_mutex_whose_owner_dies) {
  CHECK(lock_after_other_thread(pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST, hold_until_done) == EOWNERDEAD);
}

static void count_signal(int signal) { caught += signal > 0; }

static void* sleep_for_ever(void* unused) {
  for (;;) usleep(900000);
  return unused;
}

CASE(old_ids_still_work) {
  const pid_t pid = getpid(), tid = gettid();
  char program[256] = "", link[256] = "", path[64], name[16];
  CHECK(readlink("/proc/self/exe", program, 255) > 0);
  signal(SIGUSR1, count_signal);
  const pthread_t other = start(sleep_for_ever, NULL);
  CHECK(!pthread_setname_np(other, "sleeper"));
  await_restore();
  CHECK(getpid() == pid && gettid() == tid && readlink("/proc/self/exe", link, 255) > 0 && !strcmp(link, program));
  snprintf(path, sizeof path, "/proc/%d/task/%d/cwd", pid, tid);
  CHECK(readlink(path, link, 255) > 0 && reads(open("/proc/self/cmdline", O_RDONLY), program_invocation_name));
  CHECK(!kill(pid, SIGUSR1) && !tgkill(pid, tid, SIGUSR1) && !raise(SIGUSR1) && !pthread_kill(other, SIGUSR1));
  while (caught < 4) usleep(1000);
  CHECK(!pthread_getname_np(other, name, sizeof name) && !strcmp(name, "sleeper"));
  pthread_attr_t attributes;
  CHECK(!pthread_getattr_np(pthread_self(), &attributes) && !pthread_getattr_np(other, &attributes));
  CHECK(!pthread_cancel(other) && join(other) == PTHREAD_CANCELED);
  if (fork() == 0) _exit(getppid() == pid && getpid() != pid && gettid() == getpid() ? 5 : 1);
  int status = 0;
  CHECK(wait(&status) > 0 && WEXITSTATUS(status) == 5);
}

CASE(old_id_names_the_process_to_the_scheduler) {
  const pid_t pid = getpid();
  await_restore();
  const int niceness = getpriority(PRIO_PROCESS, 0);
  CHECK(!setpriority(PRIO_PROCESS, pid, niceness) && getpriority(PRIO_PROCESS, pid) == niceness);
  struct rlimit limit;
  CHECK(!prlimit(pid, RLIMIT_CORE, NULL, &limit) && !syscall(SYS_prlimit64, pid, RLIMIT_CORE, NULL, &limit));
  struct sched_param parameter;
  CHECK(!sched_getparam(pid, &parameter) && !sched_setscheduler(pid, sched_getscheduler(pid), &parameter));
  CHECK(getpgid(pid) == getpgrp() && getsid(pid) == getsid(0) && !killpg(pid, 0));
}

static void* spin_under_a_timer(void* unused) {
  timer_t timer;
  CHECK(!timer_create(CLOCK_THREAD_CPUTIME_ID, NULL, &timer));
  for (caught = 1; !done;) usleep(1000);
  CHECK(!timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = 1000}, NULL));
  const double end = seconds(CLOCK_THREAD_CPUTIME_ID) + 0.05;
  while (seconds(CLOCK_THREAD_CPUTIME_ID) < end) continue;
  struct itimerspec left;
  CHECK(!timer_gettime(timer, &left) && left.it_value.tv_sec + left.it_value.tv_nsec * 1e-9 < 1000 - 0.04);
  return unused;
}

CASE(timer_on_a_threads_cpu_time) {
  const pthread_t thread = start(spin_under_a_timer, NULL);
  while (!caught) usleep(1000);
  await_restore();
  done = 1;
  join(thread);
}

CASE(cpu_clocks_by_id) {
  clockid_t process, own, other;
  CHECK(!clock_getcpuclockid(getpid(), &process) && !pthread_getcpuclockid(pthread_self(), &own));
  CHECK(!pthread_getcpuclockid(start(sleep_for_ever, NULL), &other));
  timer_t timer;
  CHECK(!timer_create(other, &(struct sigevent){.sigev_notify = SIGEV_NONE}, &timer));
  while (seconds(own) < 0.05) continue;
  await_restore();
  struct timespec step;
  CHECK(seconds(process) >= 0.05 && seconds(own) >= 0.05 && seconds(other) >= 0 && !clock_getres(other, &step));
  CHECK(!clock_getcpuclockid(getpid(), &process) && !timer_delete(timer));
}

CASE(current_cpu) {
  await_restore();
  cpu_set_t allowed, one;
  CHECK(!sched_getaffinity(getpid(), sizeof allowed, &allowed));
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    if (!CPU_ISSET(cpu, &allowed)) continue;
    CHECK(!pthread_setaffinity_np(pthread_self(), sizeof one, &one) && sched_getcpu() == cpu);
  }
}

static void* hold_vector(void* unused) {
  const double in[4] = {1, 2, 3, 4};
  double out[4];
  fesetround(FE_UPWARD);
  caught = 1;
  __asm__ volatile("vmovupd %1,%%ymm9; 1: mov $24,%%eax; syscall; cmpl $0,%2; je 1b; vmovupd %%ymm9,%0"  // sched_yield
                   : "=m"(out)
                   : "m"(in), "m"(done)
                   : "xmm9", "rax", "rcx", "r11");
  CHECK(out[0] == in[0] && out[3] == in[3] && fegetround() == FE_UPWARD);
  return unused;
}

CASE(vector_registers) {
  const pthread_t thread = start(hold_vector, NULL);
  while (!caught) usleep(1000);
  await_restore();
  done = 1;
  join(thread);
}

static void* nothing(void* unused) { return unused; }

static void* churn(void* unused) {
  while (!done) {
    join(start(nothing, NULL));
    free(malloc(1 << 20));
    seconds(CLOCK_MONOTONIC);
  }
  return unused;
}

CASE(threads_come_and_go) {
  const pthread_t threads[] = {start(churn, NULL), start(churn, NULL)};
  await_restore();
  done = 1;
  join(threads[0]);
  join(threads[1]);
}

static void* outlive_main(void* main_thread) {
  join((pthread_t)main_thread);
  await_restore();
  puts("passed");
  exit(0);
}

CASE(main_thread_has_exited) {
  start(outlive_main, (void*)pthread_self());
  pthread_exit(NULL);
}
