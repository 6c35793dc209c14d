#include "runtime/io/loop.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <uv.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "base/error.h"
#include "base/fd.h"

namespace belay::runtime::io {

struct Handle {
  union {
    uv_handle_t any;
    uv_poll_t poll;
    uv_timer_t timer;
    uv_signal_t signal;
    uv_async_t async;
  };
  Loop* loop = nullptr;
  Action action;
  int events = 0;

  template <class Kind>
  static Handle& of(Kind* handle) {
    return *static_cast<Handle*>(handle->data);
  }
  template <class Kind, class... Ignored>
  static void fire(Kind* handle, Ignored...) {
    of(handle).loop->call(of(handle).action);
  }
};

namespace {

void check_uv(int result, const char* what) {
  if (result < 0) fail("cannot {}: {}", what, uv_strerror(result));
}

template <class Init>
OwnedHandle open_handle(Loop& loop, Action action, const char* what, Init init) {
  auto handle = std::make_unique<Handle>();
  check_uv(init(*handle), what);
  handle->any.data = handle.get();
  handle->loop = &loop;
  handle->action = std::move(action);
  return OwnedHandle(handle.release());
}

}  // namespace

void CloseHandle::operator()(Handle* handle) const {
  uv_close(&handle->any, [](uv_handle_t* closed) { delete &Handle::of(closed); });
}

Loop::Loop() : loop_(std::make_unique<uv_loop_t>()) { check_uv(uv_loop_init(get()), "make an event loop"); }

Loop::~Loop() {
  uv_run(get(), UV_RUN_NOWAIT);
  // A name look-up that is still under way refers to the loop.
  if (uv_loop_close(get()) != 0) static_cast<void>(loop_.release());  // NOLINT(bugprone-unused-return-value)
}

void Loop::run() {
  while (!stopped_) uv_run(get(), UV_RUN_DEFAULT);
  stopped_ = false;
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void Loop::stop() {
  stopped_ = true;
  uv_stop(get());
}

void Loop::call(const Action& action) noexcept {
  try {
    action();
  } catch (...) {
    if (!failure_) failure_ = std::current_exception();
    stop();
  }
}

Watch::Watch(Loop& loop, int fd, Action ready) {
  const int flags = fcntl(fd, F_GETFL);
  handle_ = open_handle(loop, std::move(ready), "watch a descriptor",
                        [&](Handle& handle) { return uv_poll_init(loop.get(), &handle.poll, fd); });
  fcntl(fd, F_SETFL, flags);
  want(true);
}

void Watch::want(bool read, bool write) {
  const int events = (read ? UV_READABLE : 0) | (write ? UV_WRITABLE : 0);
  if (std::exchange(handle_->events, events) == events) return;
  uv_poll_start(&handle_->poll, events, [](uv_poll_t* poll, int status, int) {
    if (status < 0) Handle::of(poll).events = 0;  // libuv has stopped watching
    Handle::fire(poll);
  });
}

bool Watch::possible(int fd) {
  const Fd probe(epoll_create1(EPOLL_CLOEXEC));
  epoll_event event{};
  return epoll_ctl(probe.get(), EPOLL_CTL_ADD, fd, &event) == 0;
}

Timer::Timer(Loop& loop)
    : handle_(open_handle(loop, {}, "make a timer",
                          [&](Handle& each) { return uv_timer_init(loop.get(), &each.timer); })) {}

void Timer::once(std::chrono::microseconds delay, Action action) {
  handle_->action = std::move(action);
  uv_update_time(handle_->loop->get());
  const auto ring = [](uv_timer_t* timer) {
    Handle::of(timer).loop->call(std::exchange(Handle::of(timer).action, {}));
  };
  uv_timer_start(&handle_->timer, ring, std::chrono::ceil<std::chrono::milliseconds>(delay).count(), 0);
}

void Timer::every(std::chrono::milliseconds period, Action action) {
  handle_->action = std::move(action);
  uv_timer_start(&handle_->timer, Handle::fire<uv_timer_t>, period.count(), period.count());
}

void Timer::cancel() { uv_timer_stop(&handle_->timer); }

bool Timer::pending() const { return uv_is_active(&handle_->any) != 0; }

SignalWatch::SignalWatch(Loop& loop, int number, Action caught)
    : handle_(open_handle(loop, std::move(caught), "catch signals",
                          [&](Handle& handle) { return uv_signal_init(loop.get(), &handle.signal); })) {
  check_uv(uv_signal_start(&handle_->signal, Handle::fire<uv_signal_t, int>, number), "catch a signal");
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, number);
  pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
}

struct Worker::Queue {
  struct Item {
    Action task;
    std::function<void(const std::string&)> then;
    std::string error;
  };

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Item> waiting;
  std::deque<Item> done;
  bool closing = false;
  std::thread thread;

  void work(uv_async_t* finished) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    std::unique_lock lock(mutex);
    for (;;) {
      changed.wait(lock, [&] { return closing || !waiting.empty(); });
      if (waiting.empty()) return;
      Item item = std::move(waiting.front());
      waiting.pop_front();
      lock.unlock();
      try {
        item.task();
      } catch (const std::exception& failure) {
        item.error = failure.what();
      }
      lock.lock();
      done.push_back(std::move(item));
      uv_async_send(finished);
    }
  }

  void call_back() {
    std::deque<Item> items;
    {
      const std::lock_guard lock(mutex);
      items.swap(done);
    }
    for (const Item& item : items) {
      if (item.then) item.then(item.error);
    }
  }
};

Worker::Worker(Loop& loop) : queue_(std::make_unique<Queue>()) {
  handle_ = open_handle(
      loop, [queue = queue_.get()] { queue->call_back(); }, "make a worker",
      [&](Handle& handle) { return uv_async_init(loop.get(), &handle.async, Handle::fire<uv_async_t>); });
}

Worker::~Worker() {
  {
    const std::lock_guard lock(queue_->mutex);
    queue_->closing = true;
  }
  queue_->changed.notify_one();
  if (queue_->thread.joinable()) queue_->thread.join();
}

void Worker::submit(Action task, std::function<void(const std::string&)> then) {
  {
    const std::lock_guard lock(queue_->mutex);
    queue_->waiting.push_back({std::move(task), std::move(then)});
  }
  queue_->changed.notify_one();
  if (!queue_->thread.joinable()) queue_->thread = std::thread(&Queue::work, queue_.get(), &handle_->async);
}

}  // namespace belay::runtime::io
