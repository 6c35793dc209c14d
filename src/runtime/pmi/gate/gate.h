// Keeps other users away from OpenPMIx's port. Over TCP that library believes a peer about its user, and it has no hook
// before it parses what the peer sends. So this program defines accept(), which the library then calls in place of
// libc's, and which lets through only connections whose other end the kernel knows as this user's.
#pragma once

namespace belay::runtime::pmi {

// Whether the kernel tells whose a connection is. If not, none would pass.
bool gate_can_open();

// False until a connection has passed. If a tool arrives before that, OpenPMIx has some other way in.
bool gate_is_in_use();

}  // namespace belay::runtime::pmi
