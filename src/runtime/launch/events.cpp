#include "runtime/launch/events.h"

#include <uv.h>

#include "base/error.h"

namespace belay::launch {

// libuv frees it, a turn of the loop after its closing, so it outlasts an action that destroys the Event.
struct Event::Handle {
  uv_any_handle uv;
  Action action;

  template <class Kind, class... Details>
  static void fire(Kind* handle, Details...) {
    static_cast<Handle*>(handle->data)->action();
  }
};

Event::Event(Action action) : handle_(new Handle{{}, std::move(action)}) { handle_->uv.handle.data = handle_.get(); }

void Event::Close::operator()(Handle* handle) const {
  if (handle->uv.handle.type == UV_UNKNOWN_HANDLE) {
    delete handle;
  } else {
    uv_close(&handle->uv.handle, [](uv_handle_t* closed) { delete static_cast<Handle*>(closed->data); });
  }
}

Event Event::after(uv_loop_s* loop, std::chrono::milliseconds delay, Action action) {
  Event event(std::move(action));
  uv_update_time(loop);
  uv_timer_init(loop, &event.handle_->uv.timer);
  uv_timer_start(&event.handle_->uv.timer, Handle::fire, delay.count(), 0);
  return event;
}

Event Event::readable(uv_loop_s* loop, int fd, Action action) {
  Event event(std::move(action));
  if (const int error = uv_poll_init(loop, &event.handle_->uv.poll, fd)) {
    fail("cannot watch a descriptor: {}", uv_strerror(error));
  }
  uv_poll_start(&event.handle_->uv.poll, UV_READABLE, Handle::fire);
  return event;
}

Event Event::signalled(uv_loop_s* loop, int signal, Action action) {
  Event event(std::move(action));
  uv_signal_init(loop, &event.handle_->uv.signal);
  uv_signal_start(&event.handle_->uv.signal, Handle::fire, signal);
  return event;
}

}  // namespace belay::launch
