// Frames on stream sockets, and the abstract Unix sockets that join the processes of one host. A frame is its length,
// as four bytes with the lowest first, and then that many bytes; a descriptor may travel with its first byte.
//
// An abstract socket vanishes with its process, but has no permissions, so both ends check the user of the other.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "base/fd.h"

namespace belay::control {

inline constexpr std::size_t kFrameHeaderBytes = 4;

std::string frame(std::string_view payload);
// The length that the first kFrameHeaderBytes of `header` give. Throws a Failure if it is past the limit.
std::size_t frame_length(const char* header);

// As send() and recv(), with a descriptor. Neither raises SIGPIPE or fails with EINTR.
ssize_t send_some(int socket, std::string_view bytes, int descriptor);
ssize_t receive_some(int socket, char* bytes, std::size_t size, Fd& descriptor);

// For blocking sockets. A peer that has gone gives false or nothing. Nothing is read past the end of the frame.
bool send_frame(int socket, std::string_view payload, int descriptor = -1);
std::optional<std::string> receive_frame(int socket, Fd* descriptor = nullptr);

// `name` is without the leading NUL. The listening socket does not block; the connected one does.
Fd listen_abstract(std::string_view name);
// Empty if nobody listens there. Throws a Failure if another user does, which shows only once there is room in the
// listener's queue: so a name that anyone could have taken is not worth waiting for.
enum class IfBusy : bool { kWait, kGiveUp };
Fd connect_abstract(std::string_view name, IfBusy if_busy = IfBusy::kWait);

// The process at the other end, if it belongs to this user.
std::optional<pid_t> trusted_peer(int socket);

}  // namespace belay::control
