// libuv's event loop behind objects that clean up after themselves. Any of them may be destroyed from its own callback.
// An exception that leaves a callback stops the loop, and is thrown again by run().
#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <string>
#include <utility>

struct uv_loop_s;

namespace belay::runtime::io {

using Action = std::function<void()>;

class Loop {
 public:
  Loop();
  Loop(const Loop&) = delete;
  ~Loop();

  // Until stop().
  void run();
  void stop();

  void call(const Action& action) noexcept;
  uv_loop_s* get() const { return loop_.get(); }

 private:
  std::unique_ptr<uv_loop_s> loop_;
  std::exception_ptr failure_;
  bool stopped_ = false;
};

// The libuv handle of one of the classes below, which must outlive its owner until the loop has closed it.
struct Handle;
struct CloseHandle {
  void operator()(Handle* handle) const;
};
using OwnedHandle = std::unique_ptr<Handle, CloseHandle>;

// Calls back while a descriptor is ready, or has an error. Destroy it before the descriptor is closed.
class Watch {
 public:
  // Leaves the descriptor blocking if it is, since other processes may share that flag. Wants to read at first.
  Watch(Loop& loop, int fd, Action ready);
  void want(bool read, bool write = false);

  // Files and /dev/null cannot be watched; they are always ready.
  static bool possible(int fd);

 private:
  OwnedHandle handle_;
};

class Timer {
 public:
  explicit Timer(Loop& loop);
  Timer(Loop& loop, std::chrono::microseconds delay, Action action) : Timer(loop) { once(delay, std::move(action)); }
  void once(std::chrono::microseconds delay, Action action);
  void every(std::chrono::milliseconds period, Action action);
  void cancel();
  bool pending() const;

 private:
  OwnedHandle handle_;
};

class SignalWatch {
 public:
  SignalWatch(Loop& loop, int number, Action caught);

 private:
  OwnedHandle handle_;
};

// Keeps slow file operations off the loop, which must go on sending heartbeats. Tasks run one at a time, in order,
// in a thread that takes no signals.
class Worker {
 public:
  explicit Worker(Loop& loop);
  // Waits for the tasks, but does not call back.
  ~Worker();

  // `then` runs in the loop, with the text of what `task` threw, if anything.
  void submit(Action task, std::function<void(const std::string& error)> then = {});

 private:
  struct Queue;
  std::unique_ptr<Queue> queue_;
  OwnedHandle handle_;
};

}  // namespace belay::runtime::io
