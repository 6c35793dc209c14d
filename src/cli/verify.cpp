#include <map>

#include "base/error.h"
#include "cli/client.h"
#include "cli/command.h"
#include "store/folder.h"
#include "store/image/image.h"
#include "store/manifest.h"
#include "store/record.h"

namespace belay::cli {
namespace {

template <class Check>
std::string damage_found_by(Check check) {
  try {
    check();
    return "";
  } catch (const store::TooNew&) {
    throw;
  } catch (const Failure& failure) {
    return failure.what();
  }
}

class Verifier {
 public:
  explicit Verifier(std::string folder) : folder_(std::move(folder)) {}

  // One line for each fault.
  std::vector<std::string> faults(const store::Checkpoint& checkpoint) {
    if (!checkpoint.manifest) return {checkpoint.damage};
    std::vector<std::string> found;
    for (int rank = 0; rank < std::ssize(checkpoint.manifest->ranks); ++rank) {
      const std::string damage =
          damage_found_by([&] { verify_image(store::image_path(folder_, checkpoint.id, rank)); });
      if (!damage.empty()) found.push_back(fmt::format("rank {}: {}", rank, damage));
    }
    return found;
  }

 private:
  void verify_image(const std::string& image) {
    store::image::verify(image);
    for (const std::string& name : store::image::summarize(image).objects) {
      const auto [object, fresh] = objects_.try_emplace(name);
      if (fresh)
        object->second = damage_found_by([&] { store::image::verify_object(store::objects_path(folder_), name); });
      if (!object->second.empty()) fail("{}", object->second);
    }
  }

  std::string folder_;
  std::map<std::string, std::string> objects_;  // with their damage
};

int verify_folder(const std::string& folder) {
  const std::vector<store::Checkpoint> checkpoints = store::list_checkpoints(folder);
  if (checkpoints.empty()) fail("{} holds no checkpoint; give the folder that the job's --dir named", folder);
  Verifier verifier(folder);
  int status = 0;
  for (const store::Checkpoint& checkpoint : checkpoints) {
    const std::vector<std::string> faults = verifier.faults(checkpoint);
    // A running job may have dropped it meanwhile.
    if (!faults.empty() && !store::is_committed(folder, checkpoint.id)) continue;
    fmt::print("checkpoint {}: {}\n", checkpoint.id, faults.empty() ? "ok" : "damaged");
    std::fflush(stdout);
    for (const std::string& fault : faults) report(fmt::format("checkpoint {} is damaged: {}", checkpoint.id, fault));
    if (!faults.empty()) status = 1;
  }
  return status;
}

}  // namespace

Action define_verify(Command& command) {
  auto folder = std::make_shared<std::string>();
  command.folder(*folder);
  return [folder] { return verify_folder(find_folder(*folder)); };
}

}  // namespace belay::cli
