// Images on a host's own disk (--local-dir). The stage is a folder laid out as the job's. It holds the newest images of
// this host's ranks, and a copy of those of the host whose partner this is.
//
// An image shares its unchanged files with the one before, by hard links. Copies keep that sharing, so only what has
// changed crosses the network or reaches the job's folder.
#pragma once

#include <optional>

#include "runtime/daemon/stage.h"
#include "runtime/io/loop.h"
#include "runtime/launch/net/listener.h"
#include "runtime/protocol/messages.h"

namespace belay::runtime {

class Staging {
 public:
  using Then = std::function<void(Answer)>;

  // `secret` is the job's, and is empty on one host. Throws a Failure.
  Staging(io::Loop& loop, const task::Prepare& prepare, std::string secret);

  const std::string& stage() const { return stage_; }
  // Where the partner is to send its images.
  const launch::Address& address() const { return address_; }

  // Makes room for a rank's image, and returns its path.
  std::string prepare_image(CheckpointId id, int rank) const;
  // Empty if the image is not here.
  std::string find_image(CheckpointId id, int rank) const;

  void mirror(CheckpointId id, Ranks ranks, const launch::Address& partner, Then then);
  // Copies to the job's folder the images of `ranks` that it lacks, or all that are here. The answer lists those that
  // it then has.
  void publish(CheckpointId id, const std::optional<Ranks>& ranks, const std::string& folder, Then then);

 private:
  std::string stage_;
  Fd lock_;
  std::string secret_;
  launch::Address address_;
  // Two, since every host sends while it receives.
  io::Worker sender_;
  io::Worker receiver_;
  std::optional<launch::Listener> listener_;
};

}  // namespace belay::runtime
