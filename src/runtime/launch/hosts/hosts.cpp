#include "runtime/launch/hosts/hosts.h"

#include <algorithm>
#include <climits>
#include <span>
#include <unordered_map>

#include "base/error.h"
#include "base/input_file.h"
#include "base/split.h"
#include "runtime/launch/hosts/slurm.h"
#include "runtime/launch/net/network.h"
#include "runtime/launch/system/cpus.h"
#include "runtime/launch/system/text.h"

namespace belay::launch {
namespace {

constexpr int kMostSlots = 1 << 20;
constexpr std::size_t kLongestName = 255;
constexpr std::size_t kLongestLine = 1 << 20;
constexpr std::size_t kMostWords = 16;  // on a line of a hostfile; each is applied to every host that the line names
constexpr int kNoCount = 0;

// Names go to ssh, srun and Hydra, none of which may take one for an option or for shell syntax.
void check_name(std::string_view name, const char* kind) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) || std::string_view("._-:%").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (name.empty() || name.size() > kLongestName || name[0] == '-' || !std::all_of(name.begin(), name.end(), plain)) {
    fail("'{}' is not a {} name; use letters, digits, dots, hyphens and underscores", last_words(name), kind);
  }
}

int parse_count(std::string_view text, std::string_view what, int most) {
  const std::optional<int> count = whole_number(text);
  if (!count || *count < 1 || *count > most) {
    fail("{} is '{}'; give a whole number from 1 to {}", what, last_words(text), most);
  }
  return *count;
}

void check_host_count(std::size_t count) {
  if (count > kMostHosts) fail("that is more than {} hosts; check the ranges", kMostHosts);
}

// Splits at the commas outside brackets.
std::vector<std::string_view> split_list(std::string_view list) {
  std::vector<std::string_view> items;
  bool in_brackets = false;
  for (std::size_t start = 0, i = 0; i <= list.size(); ++i) {
    if (i == list.size() || (list[i] == ',' && !in_brackets)) {
      if (i > start) items.push_back(list.substr(start, i - start));
      start = i + 1;
    } else if (list[i] == '[' || list[i] == ']') {
      in_brackets = list[i] == '[';
    }
  }
  return items;
}

// A stretch of a pattern: plain text, and then the numbers in one pair of brackets, if there is one.
struct Stretch {
  struct Range {
    int low;
    int high;
    std::size_t width;
  };
  std::string_view text;
  std::vector<Range> ranges;
  std::size_t count = 1;
};

// "01-03,7"
void parse_ranges(std::string_view ranges, Stretch& stretch) {
  stretch.count = 0;
  for (const std::string_view range : split(ranges, ",")) {
    const std::size_t dash = range.find('-');
    const std::string_view first = range.substr(0, dash);
    const std::optional<int> low = whole_number(first);
    const std::optional<int> high = dash == range.npos ? low : whole_number(range.substr(dash + 1));
    if (!low || !high || *high < *low) fail("'{}' is not a range; write it as in node[01-04,7]", last_words(range));
    check_host_count(stretch.count += std::size_t{1} + (*high - *low));
    check_name(first, "host");
    stretch.ranges.push_back({*low, *high, first.size()});
  }
  if (stretch.count == 0) fail("the brackets are empty; write a range as in node[01-04,7]");
}

// Counts the names before any is made.
std::vector<Stretch> parse_pattern(std::string_view pattern) {
  std::vector<Stretch> stretches;
  for (std::size_t count = 1; !pattern.empty(); check_host_count(count *= stretches.back().count)) {
    if (stretches.size() == kLongestName) fail("a host's name is longer than {} characters", kLongestName);
    Stretch& stretch = stretches.emplace_back(Stretch{pattern.substr(0, pattern.find('['))});
    pattern.remove_prefix(stretch.text.size());
    if (pattern.empty()) break;
    const std::size_t end = pattern.find(']');
    if (end == pattern.npos) fail("'{}' lacks its closing bracket", last_words(pattern));
    parse_ranges(pattern.substr(1, end - 1), stretch);
    pattern.remove_prefix(end + 1);
  }
  return stretches;
}

void expand(std::span<const Stretch> stretches, std::string name, std::vector<std::string>& names) {
  if (stretches.empty() || stretches[0].ranges.empty()) {
    check_name(names.emplace_back(stretches.empty() ? name : name.append(stretches[0].text)), "host");
    return;
  }
  name += stretches[0].text;
  for (const auto& [low, high, width] : stretches[0].ranges) {
    for (long n = low; n <= high; ++n) expand(stretches.subspan(1), fmt::format("{}{:0{}}", name, n, width), names);
  }
}

// "[user@]names[:count]". An IPv6 address takes a count only when it is in brackets.
std::vector<Host> parse_entry(std::string_view entry) {
  Host model{.slots = kNoCount};
  if (const std::size_t at = entry.find('@'); at != entry.npos) {
    model.user = entry.substr(0, at);
    check_name(model.user, "user");
    entry.remove_prefix(at + 1);
  }
  const std::size_t colon = entry.rfind(':');
  if (colon != entry.npos && (entry.find(':') == colon || entry[colon - 1] == ']')) {
    model.slots = parse_count(entry.substr(colon + 1), "the count", kMostSlots);
    entry = entry.substr(0, colon);
  }
  if (entry.starts_with('[') && entry.ends_with(']') && entry.find(':') != entry.npos) {
    entry = entry.substr(1, entry.size() - 2);
  }
  if (entry.empty()) fail("a host's name is missing; write it as in node1:4");
  std::vector<std::string> names;
  expand(parse_pattern(entry), "", names);
  std::vector<Host> hosts;
  for (std::string& name : names) hosts.emplace_back(model).name = std::move(name);
  return hosts;
}

std::vector<Host> parse_entries(std::string_view list) {
  std::vector<Host> hosts;
  for (const std::string_view entry : split_list(list)) {
    for (Host& host : parse_entry(entry)) hosts.push_back(std::move(host));
    check_host_count(hosts.size());
  }
  return hosts;
}

void apply_setting(Host& host, std::string_view setting) {
  const std::size_t equals = setting.find('=');
  if (equals == setting.npos) {
    if (!whole_number(setting))
      fail("'{}' follows the host; put one host on a line, as in node1 slots=4", last_words(setting));
    host.slots = parse_count(setting, "the count", kMostSlots);
    return;
  }
  std::string key = lower_case(setting.substr(0, equals));
  std::replace(key.begin(), key.end(), '-', '_');
  const std::string_view value = setting.substr(equals + 1);
  if (key == "slots" || key == "cpu" || key == "count") {
    host.slots = parse_count(value, key, kMostSlots);
  } else if (key == "max_slots" || key == "slots_max") {
    const int most = parse_count(value, key, kMostSlots);
    if (host.slots == kNoCount) host.slots = most;
  } else if (key == "user" || key == "username" || key == "user_name") {
    check_name(value, "user");
    host.user = value;
  } else if (key == "port") {
    host.port = parse_count(value, key, USHRT_MAX);
  } else if (key != "binding" && key != "ifhn") {  // Belay binds ranks and finds interfaces by itself.
    fail("'{}' is not a setting; use slots, max_slots, user or port", last_words(key));
  }
}

// The words of a line, with "slots = 4", "a : 4" and "a, b" each joined into one.
std::vector<std::string> words_of(std::string_view line) {
  std::vector<std::string> words;
  for (const std::string_view piece : split(line, " \t\f\v")) {
    const bool joins = !words.empty() && (std::string_view("=,").find(words.back().back()) != line.npos ||
                                          (words.back().ends_with(':') && !words.back().ends_with("::")) ||
                                          std::string_view("=:,").find(piece.front()) != line.npos);
    (joins ? words.back() : words.emplace_back()) += piece;
  }
  return words;
}

std::vector<Host> parse_line(std::string_view line) {
  if (line.size() > kLongestLine) fail("it is longer than {} MiB; put one host on a line", kLongestLine >> 20);
  const std::vector<std::string> words = words_of(line.substr(0, line.find('#')));
  if (words.empty()) return {};
  if (words.size() > kMostWords)
    fail("it has more than {} words; put one host on a line, as in node1 slots=4", kMostWords);
  std::vector<Host> hosts = parse_entries(words[0]);
  for (Host& host : hosts) {
    for (std::size_t i = 1; i < words.size(); ++i) apply_setting(host, words[i]);
  }
  return hosts;
}

std::vector<Host> merge_repeats(std::vector<Host> mentions) {
  std::vector<Host> hosts;
  std::unordered_map<std::string, std::size_t> index;
  for (Host& mention : mentions) {
    mention.slots = std::max(mention.slots, 1);
    const auto [entry, fresh] =
        index.try_emplace(fmt::format("{} {}", lower_case(mention.name), mention.port), hosts.size());
    if (fresh) {
      hosts.push_back(std::move(mention));
    } else {
      hosts[entry->second].slots = std::min(hosts[entry->second].slots + mention.slots, kMostSlots);
    }
  }
  return hosts;
}

std::vector<Host> list_mentions(std::string_view list) {
  std::vector<Host> mentions;
  try {
    std::string joined;
    for (const std::string& word : words_of(list)) joined += word + ",";
    std::replace(joined.begin(), joined.end(), '\n', ',');
    mentions = parse_entries(joined);
  } catch (const Failure& failure) {
    fail("in the list of hosts: {}", failure.what());
  }
  if (mentions.empty()) fail("the list of hosts is empty; write it as in --hosts node1:4,node2:4");
  return mentions;
}

std::vector<Host> read_hostfile(const std::string& path) { return parse_hostfile(read_typed_file(path), path); }

std::vector<Host> pick_hosts(const std::vector<Host>& known, std::vector<Host> wanted, const std::string& hostfile) {
  std::unordered_map<std::string, const Host*> by_name;
  for (const Host& host : known) by_name.try_emplace(lower_case(host.name), &host);
  for (Host& host : wanted) {
    const auto found = by_name.find(lower_case(host.name));
    if (found == by_name.end()) fail("{} is not in {}; add it there, or leave out the hostfile", host.name, hostfile);
    const int slots = host.slots;
    host = *found->second;
    if (slots != kNoCount) host.slots = slots;
  }
  return merge_repeats(std::move(wanted));
}

}  // namespace

std::vector<Host> parse_hostfile(std::string_view text, std::string_view source) {
  text = without_byte_order_mark(text);
  if (text.find('\0') != text.npos) fail("{} is not plain text; save it as UTF-8 or ASCII", source);
  std::vector<Host> mentions;
  for (int number = 1; !text.empty(); ++number) {
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
    try {
      for (Host& host : parse_line(text.substr(0, end))) mentions.push_back(std::move(host));
      check_host_count(mentions.size());
    } catch (const Failure& failure) {
      fail("{}, line {}: {}", source, number, failure.what());
    }
    text.remove_prefix(std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size()));
  }
  if (mentions.empty()) fail("{} names no host; put one on each line, as in node1 slots=4", source);
  return merge_repeats(std::move(mentions));
}

std::vector<Host> parse_host_list(std::string_view list) { return merge_repeats(list_mentions(list)); }

std::vector<std::string> expand_names(std::string_view pattern) {
  std::vector<std::string> names;
  for (Host& host : parse_entries(pattern)) names.push_back(std::move(host.name));
  return names;
}

std::vector<Host> choose_hosts(const std::string& hostfile, const std::string& list) {
  if (!hostfile.empty() && !list.empty()) return pick_hosts(read_hostfile(hostfile), list_mentions(list), hostfile);
  if (!hostfile.empty()) return read_hostfile(hostfile);
  if (!list.empty()) return parse_host_list(list);
  if (inside_slurm()) return slurm_hosts();
  return {Host{.name = this_host(), .slots = static_cast<int>(allowed_cpus().size())}};
}

}  // namespace belay::launch
