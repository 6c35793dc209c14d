// Ends a daemon that the job has given up, before its ranks' replacements start. Such a daemon may be frozen, with or
// without its ranks, and go on later; so its kernel must do it. A lease would not serve, since it would also run out in
// a job that is suspended as a whole.
//
// The fence is a UDP socket. A filter in the kernel drops every datagram that is not the daemon's random token, and the
// signal by which the socket announces its input is SIGKILL.
#pragma once

#include "base/fd.h"
#include "runtime/launch/net/contact.h"

namespace belay::launch {

// For as long as it exists, whoever knows its contact can kill this process.
class Fence {
 public:
  // Throws a Failure.
  Fence();

  const Contact& contact() const { return contact_; }

 private:
  Fd socket_;
  Contact contact_;
};

// Does not block, and learns nothing of the outcome.
void trip_fence(const Contact& fence);

}  // namespace belay::launch
