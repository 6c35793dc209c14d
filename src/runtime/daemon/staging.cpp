#include "runtime/daemon/staging.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/fault_point.h"
#include "base/path.h"
#include "control/codec.h"
#include "runtime/io/link.h"
#include "runtime/launch/net/call.h"
#include "runtime/launch/net/network.h"
#include "store/folder.h"
#include "store/manifest.h"

namespace belay::runtime {
namespace {

struct StagedFile {
  std::string name;
  std::uint64_t bytes = 0;
  CheckpointId same_in = kNoCheckpoint;  // an earlier image of the rank that has this very file
  BELAY_FIELDS(name, bytes, same_in)
};

struct StagedImage {
  CheckpointId id = kNoCheckpoint;
  int rank = 0;
  std::vector<StagedFile> files;
  BELAY_FIELDS(id, rank, files)
};

using Blocks = std::function<void(std::string_view)>;

// For the other side of a copy to make some progress.
launch::Clock::time_point copy_deadline() { return launch::Clock::now() + std::chrono::minutes(2); }

std::string next_note(const Fd& link) {
  std::optional<std::string> note = launch::receive_note(link, copy_deadline());
  if (!note) fail("the other host has hung up");
  return std::move(*note);
}

StagedImage describe_image(const std::string& stage, CheckpointId id, int rank) {
  StagedImage image{id, rank};
  for (const std::string& name : list_folder(store::image_path(stage, id, rank))) {
    struct stat file {
    }, earlier{};
    const std::string path = store::image_path(stage, id, rank) + "/" + name;
    if (stat(path.c_str(), &file) != 0) fail_errno("cannot read {}", path);
    StagedFile& entry = image.files.emplace_back(StagedFile{name, static_cast<std::uint64_t>(file.st_size)});
    for (const CheckpointId other : store::checkpoint_ids(stage)) {
      const std::string twin = store::image_path(stage, other, rank) + "/" + name;
      if (other < id && stat(twin.c_str(), &earlier) == 0 && earlier.st_ino == file.st_ino) entry.same_in = other;
    }
  }
  return image;
}

void read_blocks(const std::string& path, const Blocks& take) {
  const Fd file = Fd::open(path, O_RDONLY);
  std::string block(std::size_t{1} << 20, '\0');
  for (ssize_t got = 0; (got = TEMP_FAILURE_RETRY(read(file.get(), block.data(), block.size()))) != 0;) {
    if (got < 0) fail_errno("cannot read {}", path);
    take(std::string_view(block).substr(0, got));
  }
}

// Makes a synced copy of the image under `root`, whole or not at all. `fetch` gives the files that cannot be linked.
void copy_image(const std::string& root, const StagedImage& image,
                const std::function<void(const StagedFile&, const Blocks&)>& fetch) {
  const std::string draft = fmt::format("{}/copy-{}", store::checkpoint_path(root, image.id), io::random_name(8));
  const std::string target = store::image_path(root, image.id, image.rank);
  try {
    make_private_folder(draft);
    for (const StagedFile& file : image.files) {
      const std::string path = draft + "/" + file.name;
      const std::string twin = store::image_path(root, file.same_in, image.rank) + "/" + file.name;
      if (file.same_in != kNoCheckpoint && link(twin.c_str(), path.c_str()) == 0) continue;
      const Fd copy = Fd::open(path, O_WRONLY | O_CREAT | O_EXCL);
      fetch(file, [&](std::string_view block) { write_all(copy.get(), block, path); });
      if (fdatasync(copy.get()) != 0) fail_errno("cannot sync {}", path);
    }
    sync_path(draft);
    // The rank's host and its partner may both have made the copy.
    if (rename(draft.c_str(), target.c_str()) != 0 && !is_folder(target)) fail_errno("cannot write {}", target);
    sync_path(parent_path(target));
  } catch (const Failure&) {
    remove_tree(draft);
    throw;
  }
  remove_tree(draft);
}

// The receiver asks for each file that it needs by name, and ends with an empty note and then its error, if any.
void send_image(const std::string& stage, const StagedImage& image, const launch::Contact& partner) {
  const Fd link = launch::call(partner, control::encode(image), copy_deadline());
  for (std::string name; !(name = next_note(link)).empty();) {
    read_blocks(store::image_path(stage, image.id, image.rank) + "/" + name,
                [&](std::string_view block) { launch::send_note(link, block, copy_deadline()); });
    launch::send_note(link, "", copy_deadline());
  }
  if (const std::string error = next_note(link); !error.empty()) fail("{}", error);
}

void receive_image(const std::string& stage, const StagedImage& image, const Fd& link) {
  std::string error;
  bool sending = false;
  try {
    copy_image(stage, image, [&](const StagedFile& file, const Blocks& take) {
      launch::send_note(link, file.name, copy_deadline());
      sending = true;
      for (std::string block; !(block = next_note(link)).empty();) take(block);
      sending = false;
    });
  } catch (const Failure& failure) {
    error = failure.what();
  }
  while (sending) sending = !next_note(link).empty();
  launch::send_note(link, "", copy_deadline());
  launch::send_note(link, error, copy_deadline());
}

// Drops the images that a newer one of the same rank has replaced. The one before the newest stays as well, since the
// newest may not have been committed.
void drop_replaced(const std::string& stage) {
  std::map<int, int> newer;
  std::vector<CheckpointId> ids = store::checkpoint_ids(stage);
  for (auto id = ids.rbegin(); id != ids.rend(); ++id) {
    for (const int rank : staged_ranks(stage, *id)) {
      if (++newer[rank] > 2) remove_tree(store::image_path(stage, *id, rank));
    }
    if (id != ids.rbegin()) rmdir(store::checkpoint_path(stage, *id).c_str());
  }
}

}  // namespace

Staging::Staging(io::Loop& loop, const task::Prepare& prepare, std::string secret)
    : stage_(fmt::format("{}/belay-{}", prepare.job.options.local_folder, prepare.run)),
      lock_(occupy_stage(stage_, prepare.folder)),
      secret_(std::move(secret)),
      sender_(loop),
      receiver_(loop) {
  // An earlier launcher's failed checkpoints, whose numbers will be used again.
  for (const CheckpointId id : store::checkpoint_ids(stage_)) {
    if (id >= prepare.next_checkpoint) remove_tree(store::checkpoint_path(stage_, id));
  }
  if (secret_.empty()) return;
  Fd socket = launch::listen_anywhere();
  address_ = launch::address_of(socket);
  listener_.emplace(loop, std::move(socket), secret_, [this](const std::string& note, Fd link) {
    receiver_.submit([this, note, shared = std::make_shared<Fd>(std::move(link))] {
      receive_image(stage_, control::decode<StagedImage>(note), *shared);
    });
  });
}

std::string Staging::prepare_image(CheckpointId id, int rank) const {
  make_private_folder(store::checkpoint_path(stage_, id));
  remove_tree(store::image_path(stage_, id, rank));
  return store::image_path(stage_, id, rank);
}

std::string Staging::find_image(CheckpointId id, int rank) const {
  const std::string path = store::image_path(stage_, id, rank);
  return is_folder(path) ? path : "";
}

void Staging::mirror(CheckpointId id, Ranks ranks, const launch::Address& partner, Then then) {
  const auto work = [this, id, ranks = std::move(ranks), partner] {
    fault_point("stage-mirror");
    for (const int rank : ranks) send_image(stage_, describe_image(stage_, id, rank), {partner, secret_});
  };
  sender_.submit(work, [then = std::move(then), name = partner.host](const std::string& error) {
    then({.error = error.empty() ? "" : fmt::format("cannot copy an image to {}: {}", name, error)});
  });
}

void Staging::publish(CheckpointId id, const std::optional<Ranks>& ranks, const std::string& folder, Then then) {
  auto answer = std::make_shared<Answer>();
  const auto work = [this, id, ranks, folder, answer] {
    for (const int rank : ranks ? *ranks : staged_ranks(stage_, id)) {
      const std::string source = find_image(id, rank);
      if (source.empty()) continue;
      if (!is_folder(store::image_path(folder, id, rank))) {
        fault_point("stage-publish");
        copy_image(folder, describe_image(stage_, id, rank),
                   [&](const StagedFile& file, const Blocks& take) { read_blocks(source + "/" + file.name, take); });
      }
      answer->bytes[rank] = 0;
    }
    drop_replaced(stage_);
  };
  sender_.submit(work, [then = std::move(then), answer](const std::string& error) {
    answer->error = error;
    then(*answer);
  });
}

}  // namespace belay::runtime
