#include "mpi/io/settings.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>

#include "mpi/info/text.h"

namespace belay::mpi {
namespace {

constexpr const char* kChoiceNames[] = {"automatic", "enable", "disable"};
constexpr std::size_t kLeastBuffer = 4096;
constexpr std::size_t kGreatestBuffer = 256 << 20;

// Reported back, and of no other effect.
constexpr Hints::Known kInertFileHints[] = {{"access_style", nullptr}, {"mpi_assert_memory_alloc_kinds", nullptr}};

std::optional<std::size_t> number_hint(const Hints& given, const char* key, int base = 10) {
  const std::string* text = given.find(key);
  if (!text) return {};
  std::size_t value = 0;
  const char* end = text->data() + text->size();
  const auto [stop, failure] = std::from_chars(text->data(), end, value, base);
  if (failure != std::errc() || stop != end || value == 0) return {};
  return value;
}

// Calls `function(key, member)` for each hint that has a member.
template <class Settings, class Function>
void for_each_file_hint(Settings& settings, Function function) {
  function("cb_buffer_size", settings.window_bytes);
  function("romio_cb_read", settings.reading.aggregation);
  function("romio_cb_write", settings.writing.aggregation);
  function("romio_ds_read", settings.reading.sieving);
  function("romio_ds_write", settings.writing.sieving);
  function("ind_rd_buffer_size", settings.reading.sieve_bytes);
  function("ind_wr_buffer_size", settings.writing.sieve_bytes);
}

void parse_hint(const Hints& given, const char* key, std::size_t& bytes) {
  bytes = std::clamp(number_hint(given, key).value_or(bytes), kLeastBuffer, kGreatestBuffer);
}

void parse_hint(const Hints& given, const char* key, Choice& choice) {
  const std::string* text = given.find(key);
  for (std::size_t i = 0; text && i < std::size(kChoiceNames); ++i) {
    if (equal_ignoring_case(*text, kChoiceNames[i])) choice = static_cast<Choice>(i);
  }
}

std::string hint_text(std::size_t number) { return std::to_string(number); }
std::string hint_text(Choice choice) { return kChoiceNames[static_cast<int>(choice)]; }

}  // namespace

void FileSettings::adopt(const Hints& given) {
  if (given.find("collective_buffering")) {
    const bool wanted = given.is_true("collective_buffering");
    reading.aggregation = writing.aggregation = wanted ? Choice::automatic : Choice::disable;
  }
  for_each_file_hint(*this, [&](const char* key, auto& member) { parse_hint(given, key, member); });
  aggregators = number_hint(given, "cb_nodes").value_or(aggregators);
  permissions = number_hint(given, "file_perm", 8).value_or(permissions) & 0777;
  others_.adopt(given, kInertFileHints);
}

Hints FileSettings::in_effect() const {
  Hints hints = others_.with_presets(kInertFileHints);
  hints.set(kMemoryKindsKey, kMemoryKinds);
  const bool aggregates = reading.aggregation != Choice::disable || writing.aggregation != Choice::disable;
  hints.set("collective_buffering", aggregates ? "true" : "false");
  hints.set("cb_nodes", hint_text(aggregators));
  for_each_file_hint(*this, [&](const char* key, const auto& member) { hints.set(key, hint_text(member)); });
  return hints;
}

}  // namespace belay::mpi
