#include "control/rank_link.h"

#include "base/error.h"
#include "control/codec.h"
#include "control/socket.h"

namespace belay::control {

std::string encode_message(const FromRank& message) { return encode(message); }
std::string encode_message(const ToRank& message) { return encode(message); }
FromRank decode_from_rank(std::string_view bytes) { return decode<FromRank>(bytes); }
ToRank decode_to_rank(std::string_view bytes) { return decode<ToRank>(bytes); }

RankLink RankLink::connect(std::string_view name) {
  Fd socket = connect_abstract(name);
  if (!socket) fail("the job's daemon no longer listens on @{}; start the program again with `belay run`", name);
  return RankLink(std::move(socket));
}

bool RankLink::send(const FromRank& message, int descriptor) const {
  return send_frame(socket_.get(), encode_message(message), descriptor);
}

std::optional<ToRank> RankLink::receive(Fd* descriptor) const {
  const std::optional<std::string> bytes = receive_frame(socket_.get(), descriptor);
  if (!bytes) return std::nullopt;
  return decode_to_rank(*bytes);
}

}  // namespace belay::control
