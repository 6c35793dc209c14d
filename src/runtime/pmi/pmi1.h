// The server's side of the PMI-1 wire protocol, as Flux's RFC 13 describes it, without any I/O. A request and its reply
// are each one line of KEY=VALUE words. What is put becomes visible on other hosts at the next barrier.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace belay::runtime::pmi {

// For each host in the order of its first rank, its ranks.
std::vector<std::vector<int>> ranks_by_host(const std::vector<int>& hosts);

// The value of PMI_process_mapping. Nothing if it would be too long, and then MPICH compares host names instead.
std::optional<std::string> process_mapping(const std::vector<int>& hosts);

class Pmi1 {
 public:
  static constexpr std::size_t kLongestLine = 4096;  // with its end

  struct Outputs {
    std::function<void(int rank, const std::string& line)> reply;
    std::function<void(int rank)> hang_up;
    // All ranks of this host are in a barrier. leave_barrier() follows, at once or later.
    std::function<void(std::string news)> barrier;
  };

  Pmi1(std::string name, const std::vector<int>& hosts, int host, Outputs outputs);

  // Takes any piece of what the rank has sent. Throws a Failure at a line that is too long.
  void on_input(int rank, std::string_view bytes);
  // With the news of all hosts.
  void leave_barrier(const std::vector<std::string>& news);

 private:
  void on_request(int rank, std::string_view line);
  std::optional<std::string> answer(std::string_view command, std::string_view line);

  std::string name_;
  std::size_t size_;
  std::size_t local_ranks_;
  Outputs outputs_;
  std::map<std::string, std::string, std::less<>> values_;
  std::map<int, std::string> unfinished_lines_;  // by rank
  std::string news_;                             // a line "KEY VALUE" for each put since the last barrier
  std::vector<int> in_barrier_;
};

}  // namespace belay::runtime::pmi
