#include "runtime/daemon/backend_world.h"

#include "base/error.h"

namespace belay::runtime {

void BackendWorld::open(pmi::WorldPlan plan, const std::string& host) {
  const auto allgather = [this](std::string blob) {
    blob_ = std::move(blob);
    contribute();
  };
  const auto failed = [this, host](const std::string& reason) {
    watch_.reset();
    hands_.notify(notice::BackendLost{fmt::format("on {}: {}", host, reason)});
  };
  pmi::World& world = world_.emplace(std::move(plan), pmi::World::Callbacks{allgather, failed});
  watch_.emplace(loop_, world.descriptor(), [&world] { world.serve(); });
}

void BackendWorld::close() {
  watch_.reset();
  world_.reset();
  round_.reset();
  blob_.reset();
}

void BackendWorld::gather(Round round, const task::Gather& gather) {
  round_ = round;
  if (world_ && !gather.blobs.empty()) world_->gathered(gather.blobs);
  contribute();
}

void BackendWorld::contribute() {
  if (!round_ || !blob_) return;
  hands_.answer(*round_, {.blobs = {std::move(*blob_)}});
  round_.reset();
  blob_.reset();
}

}  // namespace belay::runtime
