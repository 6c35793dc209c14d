// Reads the kernel's account of this process. Nothing here uses malloc or stdio, or goes through an interposer.
#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "snapshot/range.h"
#include "store/image/file.h"

namespace belay::snapshot {

using store::image::File;

// Unlike /proc/self, this works when the main thread has exited.
inline std::string own_proc(std::string_view name) { return "/proc/thread-self/" + std::string(name); }

std::string read_text(const std::string& path);
std::string read_link(const std::string& path);
// Empty if it cannot be read.
std::string try_read_text(const std::string& path);
std::string try_read_link(const std::string& path);

struct FolderEntry {
  std::string name;
  std::uint64_t inode;
};
std::vector<FolderEntry> entries_of(const File& folder);
// Those whose names are numbers, in ascending order.
std::vector<int> numbered_entries(const File& folder);

// Takes apart the text of a file under /proc.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  explicit operator bool() const { return !text_.empty(); }
  std::string_view rest() const { return text_; }
  // What follows the first `key`; nothing if there is none.
  Scanner after(std::string_view key) const;
  // These consume what they return, and one character more. The last two skip blanks first.
  std::string_view line() { return until("\n"); }
  std::string_view word() { return skip_blanks().until(" \t\n"); }
  std::uint64_t number(int base = 10);  // 0 if there is none; a negative one wraps round
  Scanner& skip_blanks();

 private:
  std::string_view until(std::string_view delimiters);

  std::string_view text_;
};

// Whether the kernel's name for a file says that it is in no folder any more.
bool is_unlinked(std::string_view path);

struct Mapping {
  Range range;
  int protection = 0;
  bool shared = false;
  std::uint64_t offset = 0;
  std::uint64_t inode = 0;
  std::string path;
  // From smaps only:
  std::uint64_t private_bytes = 0;  // anonymous pages, in memory or swapped
  std::uint64_t mapped_twice_bytes = 0;
  std::string flags;

  bool has_flag(std::string_view flag) const { return flags.find(flag) != std::string::npos; }
  bool is_writable() const { return protection & PROT_WRITE; }
  bool has_name() const { return path.starts_with('/') && !is_unlinked(path); }
  // Whether a restore shares it again.
  bool stays_shared() const;
  bool is_vdso() const { return path == "[vdso]"; }
  bool is_vdso_data() const { return path.starts_with("[vvar"); }
};

// Takes the text of maps or smaps.
std::vector<Mapping> parse_mappings(std::string_view text);

}  // namespace belay::snapshot
