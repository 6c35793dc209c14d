#include "mpi/info/hints.h"

#include "mpi/info/info.h"
#include "mpi/info/text.h"

namespace belay::mpi {
namespace {

// "true" or "false" for either word in any case and with blanks around it; else null.
const char* boolean_hint(std::string_view value) {
  value.remove_prefix(std::min(value.find_first_not_of(' '), value.size()));
  value = value.substr(0, value.find_last_not_of(' ') + 1);
  for (const char* word : {"true", "false"})
    if (equal_ignoring_case(value, word)) return word;
  return nullptr;
}

}  // namespace

const Hints& Hints::of(MPI_Info handle) {
  static constinit const Hints* none = nullptr;
  if (handle != MPI_INFO_NULL) return Info::from(handle).hints;
  if (!none) none = new Hints;
  return *none;
}

MPI_Info Hints::publish() const {
  const Ref<Info> info = make<Info>();
  info->hints = *this;
  return info->publish();
}

const std::string* Hints::find(std::string_view key) const {
  for (const Pair& pair : pairs_)
    if (pair.key == key) return &pair.value;
  return nullptr;
}

bool Hints::is_true(std::string_view key) const {
  const std::string* value = find(key);
  const char* word = value ? boolean_hint(*value) : nullptr;
  return word && word[0] == 't';
}

void Hints::set(std::string_view key, std::string_view value) {
  for (Pair& pair : pairs_) {
    if (pair.key != key) continue;
    pair.value = value;
    return;
  }
  pairs_.push_back({std::string(key), std::string(value)});
}

bool Hints::erase(std::string_view key) {
  return std::erase_if(pairs_, [&](const Pair& pair) { return pair.key == key; }) > 0;
}

void Hints::adopt(const Hints& given, std::span<const Known> known) {
  if (given.pairs_.empty()) return;
  for (const auto& [key, preset] : known) {
    const std::string* value = given.find(key);
    if (!value) continue;
    const char* accepted = preset && boolean_hint(preset) ? boolean_hint(*value) : value->c_str();
    if (accepted) set(key, accepted);
  }
}

Hints Hints::with_presets(std::span<const Known> known) const {
  Hints all = *this;
  for (const auto& [key, preset] : known)
    if (preset && !find(key)) all.set(key, preset);
  return all;
}

}  // namespace belay::mpi
