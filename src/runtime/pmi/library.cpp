#include "runtime/pmi/library.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstring>
#include <optional>

#include "base/error.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/split.h"
#include "runtime/pmi/environment.h"

namespace belay::runtime::pmi {
namespace {

// The names of the symbols and libraries that a shared library has or needs.
class DynamicNames {
 public:
  explicit DynamicNames(const std::string& path) : file_(Fd::open(path, O_RDONLY | O_NONBLOCK)) {
    Elf64_Ehdr header{};
    const bool is_elf = read_at(0, &header, sizeof header) && std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0;
    if (!is_elf || header.e_type != ET_DYN || header.e_ident[EI_CLASS] != ELFCLASS64) return;
    std::vector<Elf64_Shdr> sections(header.e_shnum);
    if (!read_at(header.e_shoff, sections.data(), sections.size() * sizeof(Elf64_Shdr))) return;
    const auto symbols = std::ranges::find(sections, SHT_DYNSYM, &Elf64_Shdr::sh_type);
    if (symbols == sections.end() || symbols->sh_link >= sections.size()) return;
    constexpr std::size_t kLongestTable = 64 << 20;
    const Elf64_Shdr& table = sections[symbols->sh_link];
    names_.resize(std::min({table.sh_size, kLongestTable, static_cast<std::size_t>(lseek(file_.get(), 0, SEEK_END))}));
    if (!read_at(table.sh_offset, names_.data(), names_.size())) names_.clear();
  }

  bool empty() const { return names_.empty(); }
  // The linker stores a name that ends another one only once, so this cannot ask where a name begins.
  bool mention(std::string_view text) const { return names_.find(text) != std::string::npos; }

 private:
  bool read_at(std::uint64_t offset, void* into, std::size_t bytes) const {
    return pread(file_.get(), into, bytes, static_cast<off_t>(offset)) == static_cast<ssize_t>(bytes);
  }

  Fd file_;
  std::string names_;
};

Library examine_library(const std::string& path) {
  const DynamicNames names(path);
  if (names.empty()) fail("{} is not a 64-bit shared library; give --mpi a libmpi.so, or the prefix of one", path);
  if (names.mention("libbelay.so")) {
    fail("{} is Belay's own stand-in for an MPI library; give --mpi a real one, or leave --mpi out", path);
  }
  if (!names.mention("MPI_Issend")) {
    fail("{} is not an MPI library; give --mpi a libmpi.so, or the prefix of one", path);
  }
  const bool open_mpi = names.mention("libopen-pal") || names.mention("libopen_mpi") || names.mention("ompi_mpi_");
  return {.path = absolute_path(path),
          .family = open_mpi ? Family::kOpenMpi : Family::kMpich,
          .protocol = open_mpi || names.mention("libpmix.so") ? Protocol::kPmix : Protocol::kPmi1,
          .has_ucx_and_libfabric = names.mention("libucp.so") && names.mention("libfabric.so")};
}

// Libraries with their own ABI come first, since those are better tried.
constexpr const char* kLibraryNames[] = {"libmpi.so.40",    "libmpich.so.12",  "libmpi.so.12",
                                         "libmpi_abi.so.1", "libmpi_abi.so.0", "libmpi.so"};
constexpr const char* kMultiarchFolder = "/lib/" BELAY_MULTIARCH;
constexpr const char* kFoldersOfPrefix[] = {"", "/lib", "/lib64", "/lib/release", kMultiarchFolder};
// Red Hat's and SUSE's packages keep out of the linker's path.
constexpr const char* kSystemPrefixes[] = {"/usr/local",
                                           "/usr",
                                           "/usr/lib64/openmpi",
                                           "/usr/lib64/mpich",
                                           "/usr/lib64/mpi/gcc/openmpi4",
                                           "/usr/lib64/mpi/gcc/mpich"};

std::optional<Library> library_in_folder(const std::string& folder, std::optional<Family> family) {
  for (const char* name : kLibraryNames) {
    const std::string path = folder + "/" + name;
    if (!path_exists(path)) continue;
    try {
      Library library = examine_library(path);
      if (!family || library.family == *family) return library;
    } catch (const Failure&) {
      continue;  // as the dynamic linker passes over a library for another CPU
    }
  }
  return std::nullopt;
}

std::optional<Library> library_in_prefix(const std::string& prefix, std::optional<Family> family) {
  for (const char* folder : kFoldersOfPrefix) {
    if (auto library = library_in_folder(prefix + folder, family)) return library;
  }
  return std::nullopt;
}

std::vector<std::string> folders_listed(const Environment& environment, std::string_view variable) {
  const std::string list = value_of(environment, variable).value_or("");
  const std::vector<std::string_view> folders = split(list, ":");
  return {folders.begin(), folders.end()};
}

std::optional<Library> search_for_library(std::optional<Family> family, const Environment& environment) {
  for (const std::string& folder : folders_listed(environment, "LD_LIBRARY_PATH")) {
    if (auto library = library_in_folder(folder, family)) return library;
  }
  for (const std::string& folder : folders_listed(environment, "PATH")) {
    if (!path_exists(folder + "/mpiexec")) continue;
    if (auto library = library_in_prefix(parent_path(absolute_path(folder)), family)) return library;
  }
  for (const char* prefix : kSystemPrefixes) {
    if (auto library = library_in_prefix(prefix, family)) return library;
  }
  return std::nullopt;
}

struct Keyword {
  std::string_view word;
  std::optional<Family> family;
  const char* missing;
  const char* package;
};

constexpr Keyword kKeywords[] = {
    {"auto", std::nullopt, "an MPI library to carry messages between hosts", "mpich or openmpi-bin"},
    {"mpich", Family::kMpich, "MPICH", "mpich"},
    {"openmpi", Family::kOpenMpi, "Open MPI", "openmpi-bin"},
};

}  // namespace

Library find_library(const std::string& choice, const std::vector<std::string>& environment) {
  std::string word = choice;
  for (char& letter : word) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  for (const Keyword& keyword : kKeywords) {
    if (word != keyword.word) continue;
    if (auto library = search_for_library(keyword.family, environment)) return *library;
    fail("cannot find {}; load its module, install it (on Debian, {}), or give --mpi its path", keyword.missing,
         keyword.package);
  }
  if (!path_exists(choice)) {
    fail("there is no MPI library {}; --mpi takes auto, mpich, openmpi, or the path of a library or of its prefix",
         choice);
  }
  if (!is_folder(choice)) return examine_library(choice);
  if (auto library = library_in_prefix(choice, std::nullopt)) return *library;
  fail("there is no MPI library (other than Belay's own) in {0} or {0}/lib; give --mpi the path of a libmpi.so",
       choice);
}

const char* choice_of(Family family) { return family == Family::kOpenMpi ? "openmpi" : "mpich"; }

}  // namespace belay::runtime::pmi
