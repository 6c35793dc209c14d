#include "cli/values.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.h"
#include "base/path.h"
#include "runtime/launch/system/text.h"

namespace belay::cli {
namespace {

constexpr double kSecond = 1000;
constexpr double kMinute = 60 * kSecond;
constexpr double kHour = 60 * kMinute;
constexpr double kDay = 24 * kHour;
constexpr double kYear = 365 * kDay;

std::optional<double> take_amount(std::string_view& text) {
  double amount = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), amount, std::chars_format::fixed);
  if (error != std::errc() || text.starts_with('-') || !std::isfinite(amount)) return std::nullopt;
  text.remove_prefix(end - text.begin());
  return amount;
}

// Slurm's forms: M:S, H:M:S, D-H, D-H:M and D-H:M:S.
std::optional<double> clock_time(std::string_view text) {
  constexpr double kUnits[] = {kDay, kHour, kMinute, kSecond};
  const bool days = text.find('-') != std::string_view::npos;
  std::size_t unit = days ? 0 : text.find(':') == text.rfind(':') ? 2 : 1;
  for (double total = 0; unit < std::size(kUnits); ++unit) {
    const std::optional<double> amount = take_amount(text);
    if (!amount) break;
    total += *amount * kUnits[unit];
    if (text.empty()) return total;
    if (text[0] != (unit == 0 ? '-' : ':')) break;
    text.remove_prefix(1);
  }
  return std::nullopt;
}

std::optional<double> time_with_units(std::string_view text) {
  constexpr std::pair<std::string_view, double> kUnits[] = {{"ms", 1},      {"s", kSecond},   {"sec", kSecond},
                                                            {"m", kMinute}, {"min", kMinute}, {"h", kHour},
                                                            {"d", kDay},    {"y", kYear}};
  for (double total = 0; const std::optional<double> amount = take_amount(text);) {
    if (text.empty() && total == 0) return *amount * kSecond;
    const std::string_view name = text.substr(0, text.find_first_of("0123456789."));
    const auto* unit =
        std::find_if(std::begin(kUnits), std::end(kUnits), [&](auto& each) { return each.first == name; });
    if (unit == std::end(kUnits)) break;
    total += *amount * unit->second;
    text.remove_prefix(name.size());
    if (text.empty()) return total;
  }
  return std::nullopt;
}

}  // namespace

std::int64_t parse_milliseconds(const std::string& text) {
  std::string plain = launch::lower_case(text);
  std::erase(plain, ' ');
  const std::optional<double> time =
      plain.find_first_of(":-") == std::string::npos ? time_with_units(plain) : clock_time(plain);
  if (!time) fail("'{}' is not a time such as 30s, 10m, 1h30m or 01:30:00", text);
  if (*time < 1 || *time > 100 * kYear) fail("'{}' is not between a millisecond and a hundred years", text);
  return std::llround(*time);
}

std::uint64_t parse_bytes(const std::string& text) {
  const std::string plain = launch::lower_case(text);
  std::string_view unit = plain;
  double bytes = take_amount(unit).value_or(0);
  if (const std::size_t power = std::string_view("kmgt").find(unit.substr(0, 1)); !unit.empty() && power != unit.npos) {
    bytes *= std::pow(1024, power + 1);
    unit.remove_prefix(unit.substr(1).starts_with('i') ? 2 : 1);
  }
  if ((!unit.empty() && unit != "b") || bytes < 1 || bytes > 1e18) fail("'{}' is not a size such as 64M or 2G", text);
  return static_cast<std::uint64_t>(bytes);
}

std::int64_t parse_number(const std::string& text, std::int64_t least, std::int64_t most) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || *end != '\0' || number < least || number > most) {
    fail("'{}' is not a whole number from {} to {}", text, least, most);
  }
  return number;
}

std::string parse_library(const std::string& text) {
  std::string name = launch::lower_case(text);
  if (name == "auto" || name == "mpich" || name == "openmpi") return name;
  return text.starts_with('/') || !path_exists(text) ? text : absolute_path(".") + "/" + text;
}

}  // namespace belay::cli
