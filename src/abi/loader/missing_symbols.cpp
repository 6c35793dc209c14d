// Refuses a program that imports an MPI function which Belay lacks. The loader would notice only at the first
// call, perhaps hours into the job. This runs when the MPI library is loaded: before main(), or inside dlopen.
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace belay::abi {
namespace {

constexpr const char* kOverride = "BELAY_IGNORE_MISSING_SYMBOLS";

bool looks_like_mpi(std::string_view name) {
  constexpr std::string_view kPrefixes[] = {"MPI",   "PMPI",  "QMPI",  "mpi_",   "pmpi",    "mpix_",
                                            "ompi_", "OMPI_", "opal_", "__mpi_", "_ZN3MPI", "_ZNK3MPI"};
  return std::any_of(std::begin(kPrefixes), std::end(kPrefixes), [&](auto prefix) { return name.starts_with(prefix); });
}

// The functions that a loaded object will bind when it first calls them.
class LazyImports {
 public:
  explicit LazyImports(const link_map& object) {
    for (const ElfW(Dyn)* entry = object.l_ld; entry->d_tag != DT_NULL; ++entry) {
      // The loader relocates these addresses in place, unless the section is read-only.
      const ElfW(Addr) address = entry->d_un.d_ptr + (entry->d_un.d_ptr < object.l_addr ? object.l_addr : 0);
      if (entry->d_tag == DT_STRTAB) strings_ = reinterpret_cast<const char*>(address);
      if (entry->d_tag == DT_SYMTAB) symbols_ = reinterpret_cast<const ElfW(Sym)*>(address);
      if (entry->d_tag == DT_JMPREL) relocations_ = reinterpret_cast<const ElfW(Rela)*>(address);
      if (entry->d_tag == DT_PLTRELSZ) count_ = entry->d_un.d_val / sizeof(ElfW(Rela));
    }
    for (const ElfW(Dyn)* entry = object.l_ld; entry->d_tag != DT_NULL; ++entry)
      if (entry->d_tag == DT_NEEDED) needs_mpi_ |= std::string_view(strings_ + entry->d_un.d_val).starts_with("libmpi");
  }

  std::size_t size() const { return needs_mpi_ ? count_ : 0; }

  // Null for what the object defines itself or can do without.
  const char* required(std::size_t index) const {
    const ElfW(Sym)& symbol = symbols_[ELF64_R_SYM(relocations_[index].r_info)];
    const bool needed = symbol.st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol.st_info) == STB_GLOBAL;
    return needed ? strings_ + symbol.st_name : nullptr;
  }

 private:
  const char* strings_ = nullptr;
  const ElfW(Sym) * symbols_ = nullptr;
  const ElfW(Rela) * relocations_ = nullptr;
  std::size_t count_ = 0;
  bool needs_mpi_ = false;
};

[[gnu::constructor]] void refuse_missing_symbols() {
  if (std::getenv(kOverride)) return;
  for (const link_map* object = _r_debug.r_map; object; object = object->l_next) {
    const LazyImports imports(*object);
    char missing[1024] = "";
    std::size_t used = 0;
    for (std::size_t i = 0; i < imports.size() && used < sizeof missing; ++i) {
      const char* name = imports.required(i);
      if (!name || !looks_like_mpi(name) || dlsym(RTLD_DEFAULT, name)) continue;
      used += std::snprintf(missing + used, sizeof missing - used, "%s%s", used ? ", " : "", name);
    }
    if (!used) continue;
    std::fprintf(stderr, "belay: %s needs %s, which Belay lacks; if the program makes no such call, set %s=1\n",
                 *object->l_name ? object->l_name : program_invocation_name, missing, kOverride);
    _exit(127);
  }
}

}  // namespace
}  // namespace belay::abi
