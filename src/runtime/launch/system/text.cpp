#include "runtime/launch/system/text.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdlib>

#include "base/split.h"

namespace belay::launch {

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  return text.starts_with(kMark) ? text.substr(kMark.size()) : text;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::optional<int> whole_number(std::string_view text) {
  int number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || number < 0) return std::nullopt;
  return number;
}

std::string last_words(std::string_view output) {
  constexpr std::size_t kLines = 3;
  constexpr std::size_t kLineLength = 1000;
  const std::vector<std::string_view> lines = split(output, "\r\n");
  std::string words;
  for (std::size_t i = lines.size() - std::min(lines.size(), kLines); i < lines.size(); ++i) {
    if (!words.empty()) words += " / ";
    words += lines[i].substr(0, kLineLength);
  }
  std::replace_if(
      words.begin(), words.end(), [](unsigned char c) { return std::iscntrl(c); }, ' ');
  while (words.ends_with('.') || words.ends_with(' ')) words.pop_back();
  return words;
}

std::optional<std::string> last_complaint(std::string_view output) {
  constexpr std::string_view kPrefix = "belay: ";
  std::optional<std::string> complaint;
  for (const std::string_view line : split(output, "\r\n")) {
    if (line.starts_with(kPrefix)) complaint = last_words(line.substr(kPrefix.size()));
  }
  return complaint;
}

std::string shell_quote(std::string_view word) {
  std::string quoted = "'";
  for (const char c : word) {
    // Inside single quotes csh still expands "!", and fish still reads "\".
    if (c == '\'' || c == '!' || c == '\\') {
      quoted += {'\'', '\\', c, '\''};
    } else {
      quoted += c;
    }
  }
  return quoted + "'";
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

}  // namespace belay::launch
