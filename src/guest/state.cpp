#include "guest/state.h"

#include <arch/guest_switch.h>

#include "guest/guest.h"

namespace belay::guest {

constinit State state;
constinit QuietLock records_lock;

void post_event(int event) {
  const std::uint64_t one = 1;
  arch::syscall(SYS_write, event, &one, sizeof one);
}

void note_loss(Loss loss, int number, const char* text) {
  if (state.loss_claimed.exchange(true)) return;
  state.loss_number = number;
  state.loss_text = text;
  state.loss = loss;
  if (loss != Loss::kRevoked) post_event(state.lost_event);
}

void leave_guest() {
  while (in_arena(reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)))) arch::syscall(SYS_exit, 0);
  if (state.caller.mask_changed) set_signal_mask(state.caller.mask);
  belay_escape(&state.caller.escape);
}

}  // namespace belay::guest
