#include "runtime/pmi/pmi1.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/split.h"

namespace belay::runtime::pmi {
namespace {

constexpr std::size_t kLongestValue = 1024;

// A value may hold spaces, and so comes last.
std::string_view field_of(std::string_view line, std::string_view name) {
  while (!line.empty()) {
    const std::size_t end = line.starts_with("value=") ? line.size() : std::min(line.find(' '), line.size());
    const std::string_view word = line.substr(0, end);
    if (word.starts_with(name) && word.substr(name.size()).starts_with('=')) return word.substr(name.size() + 1);
    line.remove_prefix(std::min(end + 1, line.size()));
  }
  return {};
}

// The length of the shortest start of `nodes` that gives all of it when repeated.
std::size_t period_of(const std::vector<int>& nodes) {
  std::vector<std::size_t> border(nodes.size());
  for (std::size_t i = 1, length = 0; i < nodes.size(); border[i++] = length) {
    while (length > 0 && nodes[i] != nodes[length]) length = border[length - 1];
    if (nodes[i] == nodes[length]) ++length;
  }
  return nodes.size() - border.back();
}

}  // namespace

std::vector<std::vector<int>> ranks_by_host(const std::vector<int>& hosts) {
  std::map<int, std::size_t> place_of_host;
  std::vector<std::vector<int>> ranks;
  for (std::size_t rank = 0; rank < hosts.size(); ++rank) {
    const auto [entry, is_new] = place_of_host.try_emplace(hosts[rank], ranks.size());
    if (is_new) ranks.emplace_back();
    ranks[entry->second].push_back(static_cast<int>(rank));
  }
  return ranks;
}

// Blocks (first node, nodes, ranks on each), which the reader repeats until it has placed every rank.
std::optional<std::string> process_mapping(const std::vector<int>& hosts) {
  std::vector<int> nodes(hosts.size());
  int next_node = 0;
  for (const std::vector<int>& ranks : ranks_by_host(hosts)) {
    for (const int rank : ranks) nodes[rank] = next_node;
    ++next_node;
  }
  if (next_node > 1) nodes.resize(period_of(nodes));

  struct Block {
    int first;
    int nodes;
    std::ptrdiff_t ranks;
  };
  std::vector<Block> blocks;
  for (auto run = nodes.begin(); run != nodes.end();) {
    const auto end = std::find_if(run, nodes.end(), [&](int node) { return node != *run; });
    if (!blocks.empty() && blocks.back().ranks == end - run && blocks.back().first + blocks.back().nodes == *run) {
      ++blocks.back().nodes;
    } else {
      blocks.push_back({*run, 1, end - run});
    }
    run = end;
  }
  std::string text = "(vector";
  for (const Block& block : blocks) text += fmt::format(",({},{},{})", block.first, block.nodes, block.ranks);
  text += ')';
  constexpr std::size_t kRoomForTheReply = 64;  // MPICH reads the whole line into a buffer of kLongestValue
  if (text.size() + kRoomForTheReply > kLongestValue) return std::nullopt;
  return text;
}

Pmi1::Pmi1(std::string name, const std::vector<int>& hosts, int host, Outputs outputs)
    : name_(std::move(name)),
      size_(hosts.size()),
      local_ranks_(std::count(hosts.begin(), hosts.end(), host)),
      outputs_(std::move(outputs)) {
  if (auto mapping = process_mapping(hosts)) values_["PMI_process_mapping"] = std::move(*mapping);
}

void Pmi1::on_input(int rank, std::string_view bytes) {
  std::string& line = unfinished_lines_[rank];
  for (const char byte : bytes) {
    if (byte == '\n') {
      on_request(rank, std::exchange(line, {}));
    } else if ((line += byte).size() == kLongestLine) {
      line.clear();
      outputs_.hang_up(rank);
      fail("the MPI library of rank {} sent a line of PMI-1 past the limit of {} bytes; choose another with --mpi",
           rank, kLongestLine);
    }
  }
}

void Pmi1::on_request(int rank, std::string_view line) {
  const std::string_view command = field_of(line, "cmd");
  if (command == "barrier_in") {
    in_barrier_.push_back(rank);
    if (in_barrier_.size() == local_ranks_) outputs_.barrier(std::exchange(news_, {}));
  } else if (const auto reply = answer(command, line)) {
    outputs_.reply(rank, fmt::format("cmd={}\n", *reply));
  } else {
    // "abort", or something unknown. The library then fails, and its rank says why.
    outputs_.hang_up(rank);
  }
}

std::optional<std::string> Pmi1::answer(std::string_view command, std::string_view line) {
  if (command == "get") {
    const auto found = values_.find(field_of(line, "key"));
    if (found == values_.end()) return "get_result rc=-1 msg=not_found value=unknown";
    return "get_result rc=0 msg=success value=" + found->second;
  }
  if (command == "put") {
    const std::string_view key = field_of(line, "key");
    const std::string_view value = field_of(line, "value");
    values_.insert_or_assign(std::string(key), std::string(value));
    news_ += fmt::format("{} {}\n", key, value);
    return "put_result rc=0 msg=success";
  }
  if (command == "init") return "response_to_init pmi_version=1 pmi_subversion=1 rc=0";
  if (command == "get_maxes")
    return fmt::format("maxes kvsname_max=256 keylen_max=64 vallen_max={} rc=0", kLongestValue);
  if (command == "get_appnum") return "appnum appnum=0 rc=0";
  if (command == "get_my_kvsname") return fmt::format("my_kvsname kvsname={} rc=0", name_);
  if (command == "get_universe_size") return fmt::format("universe_size size={} rc=0", size_);
  if (command == "finalize") return "finalize_ack rc=0";
  return std::nullopt;
}

void Pmi1::leave_barrier(const std::vector<std::string>& news) {
  for (const std::string& lines : news) {
    for (const std::string_view line : split(lines, "\n")) {
      const std::size_t space = line.find(' ');
      values_.insert_or_assign(std::string(line.substr(0, space)), std::string(line.substr(space + 1)));
    }
  }
  for (const int rank : std::exchange(in_barrier_, {})) outputs_.reply(rank, "cmd=barrier_out\n");
}

}  // namespace belay::runtime::pmi
