// Descriptors that close themselves, and whole reads and writes.
#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace belay {

class Fd {
 public:
  Fd() = default;
  explicit Fd(int number) : number_(number) {}
  Fd(Fd&& other) noexcept : number_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~Fd() { reset(); }

  // Adds O_CLOEXEC. Throws a Failure that names the path.
  static Fd open(const std::string& path, int flags, unsigned mode = 0600);

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }
  int release() { return std::exchange(number_, -1); }
  void reset(int number = -1);

 private:
  int number_ = -1;
};

// These throw a Failure that names `what` or the path.
void write_all(int fd, std::string_view bytes, std::string_view what);
std::string read_all(int fd, std::string_view what);
std::string read_file(const std::string& path);

}  // namespace belay
