// mpicc, mpicxx and mpifort: run the compiler with the flags for the Belay that they belong to.
//
// They answer the queries of both MPICH's wrappers (-show) and Open MPI's (--showme), which build systems rely on.
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/path.h"
#include "base/program.h"
#include "base/split.h"
#include "base/version.h"

namespace belay::abi {
namespace {

using Words = std::vector<std::string>;

struct Language {
  const char* name;
  const char* compiler;
  const char* variable;  // names another compiler
  const char* option;    // so does this
  bool is_fortran;
};

Language language_of(std::string_view wrapper) {
  if (wrapper.starts_with("mpif")) return {"Fortran", "gfortran", "BELAY_FC", "-fc=", true};
  if (wrapper.starts_with("mpicxx") || wrapper.starts_with("mpic++") || wrapper.starts_with("mpiCC"))
    return {"C++", "c++", "BELAY_CXX", "-cxx=", false};
  return {"C", "cc", "BELAY_CC", "-cc=", false};
}

Words operator+(Words left, const Words& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

// A compiler may come with a launcher or flags, as in "ccache gcc".
Words split_command(const std::string& command) {
  if (path_exists(command)) return {command};
  const auto words = split(command, " \t");
  return {words.begin(), words.end()};
}

// For the shell. The quotes open after -I or -L, which is where CMake expects them.
std::string quoted(const std::string& word) {
  if (!word.empty() && word.find_first_of(" \t\n\"'\\$`&|;<>()*?[]{}#~!") == std::string::npos) return word;
  const std::size_t kept = word.starts_with("-I") || word.starts_with("-L") ? 2 : 0;
  std::string text = word.substr(0, kept) + '"';
  for (const char letter : word.substr(kept))
    text += std::strchr("\"\\$`", letter) ? std::string{'\\', letter} : std::string{letter};
  return text + '"';
}

int print(const Words& words) {
  std::string line;
  for (const std::string& word : words) line += (line.empty() ? "" : " ") + quoted(word);
  return std::puts(line.c_str()) < 0;
}

class Wrapper {
 public:
  Wrapper(Language language, const Words& arguments) : language_(language) {
    if (const char* chosen = std::getenv(language.variable)) compiler_ = split_command(chosen);
    for (const std::string& argument : arguments) {
      if (argument.starts_with(language.option)) {
        compiler_ = split_command(argument.substr(std::strlen(language.option)));
      } else if (const auto query = query_in(argument)) {
        query_ = query;
      } else {
        arguments_.push_back(argument);
      }
    }
    if (compiler_.empty()) compiler_ = {language.compiler};
  }

  int run() const {
    if (query_) return answer(*query_);
    const Words words = command(has_input() && !stops_before_linking());
    execvp(words[0].c_str(), exec_list(words).data());
    fail("cannot run the {} compiler {}: {}; install it, or name another in {}", language_.name, words[0],
         errno_text(errno), language_.variable);
  }

 private:
  static std::optional<std::string> query_in(std::string argument) {
    if (argument.starts_with("--")) argument.erase(0, 1);
    if (argument == "-show" || argument == "-showme") return "";
    if (argument == "-compile-info" || argument == "-compile_info") return "compile-command";
    if (argument == "-link-info" || argument == "-link_info") return "link-command";
    if (argument == "-show-compile-info") return "compile";
    if (argument == "-show-link-info") return "link";
    if (argument.starts_with("-showme:")) return argument.substr(argument.find(':') + 1);
    return std::nullopt;
  }

  int answer(const std::string& query) const {
    if (query.empty()) return print(command(!stops_before_linking()));
    if (query == "compile-command") return print(command(false));
    if (query == "link-command") return print(command(true));
    if (query == "command") return print(compiler_);
    if (query == "compile") return print(compile_flags());
    if (query == "link") return print(link_flags());
    if (query == "incdirs") return print({prefix_ + "/include"});
    if (query == "libdirs") return print({prefix_ + "/lib"});
    if (query == "libs") return print(libraries());
    if (query == "version") return std::printf("Belay %s (Language: %s)\n", version(), language_.name) < 0;
    fail("unknown query --showme:{}; there are command, compile, link, incdirs, libdirs, libs and version", query);
  }

  // Without one, as in "mpicc -v", a library on the command line would make the compiler try to link.
  bool has_input() const {
    return std::any_of(arguments_.begin(), arguments_.end(), [](const std::string& argument) {
      return argument == "-" || !argument.starts_with('-') || argument.starts_with("-l") ||
             argument.starts_with("-Wl,");
    });
  }

  bool stops_before_linking() const {
    const Words stops = {"-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"};
    return std::find_first_of(arguments_.begin(), arguments_.end(), stops.begin(), stops.end()) != arguments_.end();
  }

  Words libraries() const { return language_.is_fortran ? Words{"belay-fortran", "mpi_abi"} : Words{"mpi_abi"}; }

  Words compile_flags() const {
    Words flags = {"-I" + prefix_ + "/include"};
    // With mpif.h, a program passes buffers of many types to one procedure, which gfortran would refuse.
    const auto is_gfortran = [](const std::string& word) { return word.find("gfortran") != std::string::npos; };
    if (language_.is_fortran && std::ranges::any_of(compiler_, is_gfortran))
      flags.emplace_back("-fallow-argument-mismatch");
    return flags;
  }

  // DT_RUNPATH, so that LD_LIBRARY_PATH can still choose another library with the standard ABI.
  Words link_flags() const {
    const std::string folder = prefix_ + "/lib";
    const bool plain = quoted(folder) == folder && folder.find(',') == std::string::npos;
    Words flags = Words{"-L" + folder, "-Wl,--enable-new-dtags"} +
                  (plain ? Words{"-Wl,-rpath," + folder} : Words{"-Xlinker", "-rpath", "-Xlinker", folder});
    for (const std::string& library : libraries()) flags.push_back("-l" + library);
    return flags;
  }

  Words command(bool link) const { return compiler_ + compile_flags() + arguments_ + (link ? link_flags() : Words{}); }

  Language language_;
  std::string prefix_ = install_prefix();
  Words compiler_;
  Words arguments_;
  std::optional<std::string> query_;
};

}  // namespace
}  // namespace belay::abi

int main(int argc, char** argv) {
  try {
    return belay::abi::Wrapper(belay::abi::language_of(program_invocation_short_name), {argv + 1, argv + argc}).run();
  } catch (const belay::Failure& failure) {
    belay::report(failure.what());
    return 1;
  }
}
