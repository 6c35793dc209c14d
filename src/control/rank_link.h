// The rank's blocking connection to its daemon. It buffers nothing, so poll() on fd() tells whether a message waits.
// One thread may receive while another sends; senders take turns by a lock of their own.
#pragma once

#include <optional>
#include <string_view>

#include "base/fd.h"
#include "control/rank_messages.h"

namespace belay::control {

// The two variants are encoded here once, for both sides.
std::string encode_message(const FromRank& message);
std::string encode_message(const ToRank& message);
FromRank decode_from_rank(std::string_view bytes);
ToRank decode_to_rank(std::string_view bytes);

class RankLink {
 public:
  RankLink() = default;
  explicit RankLink(Fd socket) : socket_(std::move(socket)) {}

  // `name` is the value of kSocketVariable. Throws a Failure unless a daemon of this user listens there.
  static RankLink connect(std::string_view name);

  // False once the daemon has gone.
  bool send(const FromRank& message, int descriptor = -1) const;
  // Empty once the daemon has gone. A descriptor that came with the message goes to `descriptor`, or is closed.
  std::optional<ToRank> receive(Fd* descriptor = nullptr) const;

  int fd() const { return socket_.get(); }
  // For moving the descriptor, or forgetting it after a restore.
  Fd& socket() { return socket_; }

 private:
  Fd socket_;
};

}  // namespace belay::control
