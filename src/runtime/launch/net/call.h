// The calling end of an authenticated connection, and the notes that follow the handshake: each a length and that many
// bytes. Everything here blocks, until a deadline, and then throws a Failure.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/fd.h"
#include "runtime/launch/net/contact.h"
#include "runtime/launch/system/process.h"

namespace belay::launch {

using NoteLength = std::uint32_t;  // in network byte order
inline constexpr NoteLength kLongestNote = 64 << 20;

// Connects, proves the secret, and sends the first note. Fails at once if nothing listens.
Fd call(const Contact& contact, std::string_view note, Clock::time_point deadline);

void send_note(const Fd& link, std::string_view note, Clock::time_point deadline);

// Reads no further than the note's end. Returns nothing if the peer has hung up.
std::optional<std::string> receive_note(const Fd& link, Clock::time_point deadline);

}  // namespace belay::launch
