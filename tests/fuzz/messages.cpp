// What the processes of a job say to each other.
#include <sys/socket.h>

#include "control/commands.h"
#include "control/rank_link.h"
#include "control/socket.h"
#include "fuzz/samples.h"
#include "runtime/launch/notes.h"
#include "runtime/protocol/messages.h"

namespace belay::fuzz {
namespace {

template <class T, std::string (*encode)(const T&) = control::encode<T>,
          T (*decode)(std::string_view) = control::decode<T>>
Target message_target(const char* name) {
  return {name, round_trip<T, encode, decode>, samples<T, encode>};
}

const Target kMessages[] = {
    message_target<control::FromRank, control::encode_message, control::decode_from_rank>("rank_to_daemon"),
    message_target<control::ToRank, control::encode_message, control::decode_to_rank>("daemon_to_rank"),
    message_target<runtime::Up, runtime::encode_up, runtime::decode_up>("daemon_to_coordinator"),
    message_target<runtime::Down, runtime::encode_down, runtime::decode_down>("coordinator_to_daemon"),
    message_target<control::Command>("command_to_coordinator"),
    message_target<control::Reply>("coordinator_to_command"),
    message_target<launch::note::First>("launch_note"),
};

// The frames that come out of a socket are the bytes that went in, up to one that is cut short or refused.
void parse_frames(std::string_view input) {
  int ends[2];
  BELAY_ASSERT(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  const Fd socket(ends[0]);
  write_all(Fd(ends[1]).get(), input, "a socket");
  std::string framed;
  while (const std::optional<std::string> payload = control::receive_frame(socket.get())) {
    BELAY_ASSERT(input.starts_with(framed += control::frame(*payload)));
  }
}

const Target kFrames("frames", parse_frames, [] { return Seeds{control::frame("one") + control::frame("")}; });

}  // namespace
}  // namespace belay::fuzz
