// The finder: an auditor of the dynamic loader (see rtld-audit(7)) that answers requests for MPI libraries with
// Belay's.
//
// A search path could not do this: DT_RPATH, a script that sets LD_LIBRARY_PATH, and dlopen of a full path all beat it.
// The names that Belay stands in for are the links in lib/belay, beside this library, so a site can add its own.
// Those in lib/belay/fallback yield to a real library, if there is one. The libraries' own tools, which a rank may run
// to compile code or to learn a version, keep the real libraries.
//
// This code runs inside the loader, in every process of a job. It has no libc and may only make raw system calls.
#include <fcntl.h>
#include <link.h>
#include <linux/limits.h>
#include <unistd.h>

#include <cstddef>

#include "abi/loader/names.h"
#include "arch/syscall.h"
#include "base/export.h"

// The compiler and std::string_view call these.
// NOLINTBEGIN(readability-*,bugprone-*)
asm(".hidden strlen, memcmp, memchr, memcpy");
extern "C" std::size_t strlen(const char* text) {
  std::size_t length = 0;
  while (text[length]) ++length;
  return length;
}
extern "C" int memcmp(const void* left, const void* right, std::size_t size) {
  for (std::size_t i = 0; i < size; ++i)
    if (const int order = static_cast<const unsigned char*>(left)[i] - static_cast<const unsigned char*>(right)[i])
      return order;
  return 0;
}
extern "C" void* memchr(const void* bytes, int wanted, std::size_t size) {
  for (auto* at = static_cast<const char*>(bytes); size--; ++at)
    if (*at == static_cast<char>(wanted)) return const_cast<char*>(at);
  return nullptr;
}
extern "C" void* memcpy(void* to, const void* from, std::size_t size) {
  for (std::size_t i = 0; i < size; ++i) static_cast<char*>(to)[i] = static_cast<const char*>(from)[i];
  return to;
}
// NOLINTEND(readability-*,bugprone-*)

namespace belay::abi {
namespace {

using std::string_view;

// Without substr(), which can throw.
string_view before(string_view text, std::size_t end) { return {text.data(), end < text.size() ? end : text.size()}; }
string_view after(string_view text, std::size_t start) {
  return start < text.size() ? string_view(text.data() + start, text.size() - start) : string_view();
}
string_view file_name(string_view path) { return after(path, path.rfind('/') + 1); }

class Text {
 public:
  Text& clear() {
    bytes_[size_ = 0] = '\0';
    return *this;
  }
  Text& operator<<(string_view part) {
    for (const char letter : before(part, sizeof bytes_ - 1 - size_)) bytes_[size_++] = letter;
    bytes_[size_] = '\0';
    return *this;
  }
  Text& operator<<(std::size_t number) {
    if (number >= 10) *this << number / 10;
    return *this << string_view(&"0123456789"[number % 10], 1);
  }
  bool read_link(const char* link) {
    const long length = arch::syscall(SYS_readlinkat, AT_FDCWD, link, bytes_, sizeof bytes_ - 1);
    bytes_[size_ = length > 0 ? length : 0] = '\0';
    return length > 0;
  }
  char* c_str() { return bytes_; }
  string_view view() const { return {bytes_, size_}; }

 private:
  std::size_t size_ = 0;
  char bytes_[PATH_MAX] = {};
};

// The loader's lock guards all of these.
constinit Text library_folder;
constinit Text answer;
constinit Text scratch;
char** arguments = nullptr;
char** variables = nullptr;
bool starting = true;
bool has_stood_in = false;
std::size_t tls_needed = 0;

char** find_variable(string_view name_and_sign) {
  for (char** entry = variables; *entry; ++entry)
    if (string_view(*entry).starts_with(name_and_sign)) return entry;
  return nullptr;
}

[[gnu::constructor]] void start_finder(int, char** argv, char** envp) {
  arguments = argv;
  variables = envp;
  char** const entry = find_variable("LD_AUDIT=");
  if (!entry) return;
  const string_view list = before(*entry, string_view(*entry).find(kFinderLibrary));
  library_folder << after(list, (list.rfind(':') == string_view::npos ? list.find('=') : list.rfind(':')) + 1);
}

bool exists(const char* path) { return arch::syscall(SYS_faccessat, AT_FDCWD, path, F_OK) == 0; }

// Leaves the path in `answer`. libmpi.so.40.30.4 has the stand-in of libmpi.so.40.
bool find_stand_in(string_view name, string_view folder = "belay/") {
  for (; name.find(".so.") != string_view::npos; name = before(name, name.rfind('.'))) {
    answer.clear() << library_folder.view() << folder << name;
    if (exists(answer.c_str())) return true;
  }
  return false;
}

// For a name without a version, such as libmpi.so: what it links to tells the ABI.
bool find_stand_in_for_target(const char* path) {
  const long fd = arch::syscall(SYS_openat, AT_FDCWD, path, O_PATH | O_CLOEXEC);
  if (fd < 0) return false;
  answer.clear() << "/proc/self/fd/" << static_cast<std::size_t>(fd);
  const bool resolved = scratch.read_link(answer.c_str());
  arch::syscall(SYS_close, fd);
  return resolved && find_stand_in(file_name(scratch.view()));
}

// These print what only the real library knows.
bool program_describes_its_library() {
  if (!scratch.read_link("/proc/self/exe")) return false;
  const string_view program = file_name(scratch.view());
  return program == "ompi_info" || program == "mpichversion";
}

bool may_stand_in(string_view name) {
  // Open MPI's compiler wrappers and its mpirun use these libraries, but not MPI.
  if (name.starts_with("libopen-")) return has_stood_in;
  return name.starts_with("libmpi") && (has_stood_in || !program_describes_its_library());
}

std::size_t tls_size(const char* library) {
  const long fd = arch::syscall(SYS_openat, AT_FDCWD, library, O_RDONLY | O_CLOEXEC);
  if (fd < 0) return 0;
  ElfW(Ehdr) header;
  ElfW(Phdr) segments[32];
  long bytes = 0;
  if (arch::syscall(SYS_pread64, fd, &header, sizeof header, 0) == sizeof header)
    bytes = arch::syscall(SYS_pread64, fd, segments, sizeof segments, header.e_phoff);
  arch::syscall(SYS_close, fd);
  for (long i = 0; i < bytes / long{sizeof *segments} && i < header.e_phnum; ++i)
    if (segments[i].p_type == PT_TLS) return segments[i].p_memsz + segments[i].p_align;
  return 0;
}

// As in "ld.so PROGRAM", which has used up some of the arguments. The auxiliary vector follows the environment.
bool loader_is_the_program() {
  char** end = variables;
  while (*end) ++end;
  for (auto* entry = reinterpret_cast<const ElfW(auxv_t)*>(end + 1); entry->a_type != AT_NULL; ++entry)
    if (entry->a_type == AT_BASE) return entry->a_un.a_val == 0;
  return true;
}

// Without an auditor, every library loaded at the start gets static thread-local storage, and some insist on it. If
// the reserve is too small for them all, start again with a larger one; none of the program's code has run yet.
void ensure_tls_reserve() {
  char** const entry = find_variable("GLIBC_TUNABLES=");
  const string_view tunables = entry ? *entry : "";
  const std::size_t setting = tunables.rfind(kTlsReserveTunable);
  if (setting == string_view::npos) return;
  std::size_t reserve = 0;
  std::size_t end = setting + kTlsReserveTunable.size();
  for (; end < tunables.size() && tunables[end] >= '0' && tunables[end] <= '9'; ++end)
    reserve = reserve * 10 + (tunables[end] - '0');
  if (tls_needed <= reserve || loader_is_the_program() || !scratch.read_link("/proc/self/exe")) return;

  answer.clear() << before(tunables, setting) << kTlsReserveTunable << tls_needed + kUsualTlsReserve
                 << after(tunables, end);
  char* const original = *entry;
  *entry = answer.c_str();
  arch::syscall(SYS_execve, scratch.c_str(), arguments, variables);
  *entry = original;
}

}  // namespace

BELAY_EXPORT unsigned la_version(unsigned version) {
  return library_folder.view().empty() ? 0 : version < LAV_CURRENT ? version : LAV_CURRENT;
}

// Called with the name as it was asked for, then with each path that the loader is about to try.
BELAY_EXPORT char* la_objsearch(const char* path, uintptr_t*, unsigned stage) {
  const string_view name = file_name(path);
  if (name == kCoreLibrary) return (answer.clear() << library_folder.view() << name).c_str();
  if (!may_stand_in(name)) return const_cast<char*>(path);
  const bool is_path = name.data() != path;
  const bool not_installed = stage == LA_SER_DEFAULT && !exists(path);  // the loader's cache has failed already
  const bool found = find_stand_in(name) || (is_path && find_stand_in_for_target(path)) ||
                     (not_installed && find_stand_in(name, "belay/fallback/"));
  has_stood_in |= found;
  return found ? answer.c_str() : const_cast<char*>(path);
}

BELAY_EXPORT unsigned la_objopen(link_map* library, Lmid_t, uintptr_t*) {
  if (const std::size_t size = starting ? tls_size(library->l_name) : 0) {
    tls_needed += size;
    ensure_tls_reserve();
  }
  return 0;
}

BELAY_EXPORT void la_activity(uintptr_t*, unsigned flag) {
  if (flag == LA_ACT_CONSISTENT) starting = false;
}

}  // namespace belay::abi
