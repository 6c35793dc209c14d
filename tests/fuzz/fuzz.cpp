#include "fuzz/fuzz.h"

#include <fcntl.h>

#include <cstdio>
#include <cstdlib>

#include "base/fd.h"
#include "base/path.h"

namespace belay::fuzz {
namespace {

std::vector<const Target*>& all_targets() {
  static std::vector<const Target*> targets;
  return targets;
}

const Target* chosen_target = nullptr;

}  // namespace

Target::Target(const char* name, void (*parse)(std::string_view), Seeds (*seeds)())
    : name(name), parse(parse), seeds(seeds) {
  all_targets().push_back(this);
}

std::string write_file(const std::string& name, std::string_view content) {
  // Some file systems write a file out at once if it was cut to nothing, so this makes a new one.
  std::remove(name.c_str());
  must([&] { write_all(Fd::open(name, O_WRONLY | O_CREAT | O_EXCL).get(), content, name); });
  return name;
}

}  // namespace belay::fuzz

// Puts the target's seeds in the folder `corpus`. Without a target it lists them.
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  using namespace belay::fuzz;
  const char* wanted = std::getenv("BELAY_FUZZ");
  for (const Target* target : all_targets()) {
    if (!wanted) std::puts(target->name);
    if (wanted && std::string_view(wanted) == target->name) chosen_target = target;
  }
  if (!chosen_target) std::exit(wanted ? 2 : 0);
  belay::make_private_folder("corpus");
  int number = 0;
  for (const std::string& seed : chosen_target->seeds()) {
    must([&] { chosen_target->parse(seed); });
    write_file(fmt::format("corpus/seed-{}", ++number), seed);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  try {
    belay::fuzz::chosen_target->parse({data, size});
  } catch (const belay::Failure& failure) {
    BELAY_ASSERT(*failure.what() != '\0');
  }
  return 0;
}
