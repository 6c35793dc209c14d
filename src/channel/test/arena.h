// The memory of one simulated process. While an Arena is entered, operator new draws from it, so a checkpoint of the
// process is a copy of those bytes and a restore puts them back, as in the product.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace belay::channel::sim {

class Arena {
 public:
  static constexpr int kMost = 8;

  explicit Arena(int index);

  // The image has rubbish in place of `blank`.
  std::string save(const std::vector<std::span<std::byte>>& blank = {}) const;
  void restore(const std::string& image);

  // Null enters the simulator's own memory.
  class Scope {
   public:
    explicit Scope(Arena* arena);
    Scope(const Scope&) = delete;
    ~Scope();

   private:
    std::byte* outer_;
  };

 private:
  std::byte* memory_;
};

}  // namespace belay::channel::sim
