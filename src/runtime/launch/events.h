// libuv's handles as objects. Each may be destroyed at any time, also by its own action, and calls nothing afterwards.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

struct uv_loop_s;

namespace belay::launch {

class Event {
 public:
  using Action = std::function<void()>;

  Event() = default;
  static Event after(uv_loop_s* loop, std::chrono::milliseconds delay, Action action);
  // Also when the peer hangs up. Makes `fd` non-blocking; destroy the event before closing it.
  static Event readable(uv_loop_s* loop, int fd, Action action);
  static Event signalled(uv_loop_s* loop, int signal, Action action);

  explicit operator bool() const { return handle_ != nullptr; }

 private:
  struct Handle;
  struct Close {
    void operator()(Handle* handle) const;
  };
  explicit Event(Action action);

  std::unique_ptr<Handle, Close> handle_;
};

}  // namespace belay::launch
