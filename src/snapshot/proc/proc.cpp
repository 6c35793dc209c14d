#include "snapshot/proc/proc.h"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <charconv>
#include <climits>

#include "base/error.h"

namespace belay::snapshot {

std::string read_text(const std::string& path) { return File::open(path, O_RDONLY).read_all(); }

std::string try_read_text(const std::string& path) {
  const std::optional<File> file = File::try_open(path, O_RDONLY);
  std::string text;
  char block[4096];
  for (long got = 0; file && (got = arch::syscall(SYS_read, file->fd(), block, sizeof block)) > 0;) {
    text.append(block, got);
  }
  return text;
}

std::string try_read_link(const std::string& path) {
  char target[PATH_MAX];
  const long length = system_call(SYS_readlinkat, AT_FDCWD, path.c_str(), target, sizeof target);
  return {target, static_cast<std::size_t>(std::max(length, 0L))};
}

std::string read_link(const std::string& path) {
  std::string target = try_read_link(path);
  if (target.empty()) fail_errno("cannot read {}", path);
  return target;
}

std::vector<FolderEntry> entries_of(const File& folder) {
  std::vector<FolderEntry> entries;
  alignas(dirent64) char block[8192];
  arch::syscall(SYS_lseek, folder.fd(), 0, SEEK_SET);
  for (long bytes = 0; (bytes = system_call(SYS_getdents64, folder.fd(), block, sizeof block)) != 0;) {
    if (bytes < 0) fail_errno("cannot list {}", folder.path());
    for (long at = 0; at < bytes;) {
      const auto* entry = reinterpret_cast<const dirent64*>(block + at);
      entries.push_back({entry->d_name, entry->d_ino});
      at += entry->d_reclen;
    }
  }
  return entries;
}

std::vector<int> numbered_entries(const File& folder) {
  std::vector<int> numbers;
  for (const auto& [name, inode] : entries_of(folder)) {
    if (name[0] >= '0' && name[0] <= '9') numbers.push_back(static_cast<int>(Scanner(name).number()));
  }
  std::ranges::sort(numbers);
  numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
  return numbers;
}

Scanner Scanner::after(std::string_view key) const {
  const std::size_t at = text_.find(key);
  return Scanner(at == std::string_view::npos ? "" : text_.substr(at + key.size()));
}

Scanner& Scanner::skip_blanks() {
  while (!text_.empty() && (text_[0] == ' ' || text_[0] == '\t')) text_.remove_prefix(1);
  return *this;
}

std::string_view Scanner::until(std::string_view delimiters) {
  const std::size_t end = delimiters.size() == 1 ? text_.find(delimiters[0]) : text_.find_first_of(delimiters);
  const std::string_view taken = text_.substr(0, end);
  text_.remove_prefix(std::min(taken.size() + 1, text_.size()));
  return taken;
}

std::uint64_t Scanner::number(int base) {
  const bool negative = skip_blanks().text_.starts_with('-');
  text_.remove_prefix(negative ? 1 : text_.starts_with("0x") ? 2 : 0);
  std::uint64_t value = 0;
  const char* end = std::from_chars(text_.data(), text_.data() + text_.size(), value, base).ptr;
  text_.remove_prefix(std::min<std::size_t>(end - text_.data() + 1, text_.size()));
  return negative ? -value : value;
}

// NFS renames a file that is removed while open.
bool is_unlinked(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return name.ends_with(" (deleted)") ||
         (name.starts_with(".nfs") && name.size() > 16 && name.find_first_not_of("0123456789abcdef", 4) == name.npos);
}

// The system's data, such as glibc's cache of character sets, is shared only by habit, and an update would change it
// under the image. libc maps nscd's tables anew once its copy is out of date.
bool Mapping::stays_shared() const {
  const bool is_systems =
      path.starts_with("/usr/lib") || path.starts_with("/usr/share/") || path.find("/nscd/") != std::string::npos;
  return shared && (is_writable() || !is_systems);
}

namespace {

Mapping parse_heading(Scanner line) {
  Mapping mapping;
  mapping.range.begin = line.number(16);
  mapping.range.end = line.number(16);
  const std::string_view access = line.word();
  if (access.size() != 4) fail("the kernel lists a mapping in a form that Belay does not know");
  mapping.protection =
      (access[0] == 'r' ? PROT_READ : 0) | (access[1] == 'w' ? PROT_WRITE : 0) | (access[2] == 'x' ? PROT_EXEC : 0);
  mapping.shared = access[3] == 's';
  mapping.offset = line.number(16);
  line.word();  // the device
  mapping.inode = line.number();
  mapping.path = line.skip_blanks().rest();
  return mapping;
}

void parse_detail(std::string_view line, Mapping& mapping) {
  const auto bytes = [&] { return Scanner(line).after(":").number() << 10; };
  if (line.starts_with("Anonymous:") || line.starts_with("Swap:")) mapping.private_bytes += bytes();
  if (line.starts_with("Shared_")) mapping.mapped_twice_bytes += bytes();
  if (line.starts_with("VmFlags:")) mapping.flags = Scanner(line).after(":").rest();
}

}  // namespace

std::vector<Mapping> parse_mappings(std::string_view text) {
  std::vector<Mapping> mappings;
  for (Scanner lines(text); lines;) {
    const std::string_view line = lines.line();
    if (!mappings.empty() && !line.empty() && line[0] >= 'A' && line[0] <= 'Z') {
      parse_detail(line, mappings.back());
    } else {
      mappings.push_back(parse_heading(Scanner(line)));
    }
  }
  std::erase_if(mappings, [](const Mapping& each) { return each.path == "[vsyscall]" || each.path == "[uprobes]"; });
  return mappings;
}

}  // namespace belay::snapshot
