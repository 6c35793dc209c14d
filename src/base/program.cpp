#include "base/program.h"

#include <unistd.h>

#include <climits>

#include "base/error.h"
#include "base/path.h"

namespace belay {

std::string own_program() {
  char path[PATH_MAX];
  const ssize_t length = readlink("/proc/self/exe", path, sizeof path);
  if (length < 0) fail_errno("cannot read /proc/self/exe");
  return {path, static_cast<std::size_t>(length)};
}

std::string install_prefix() { return parent_path(parent_path(own_program())); }

std::string helper_program(const std::string& name) { return install_prefix() + "/libexec/belay/" + name; }

std::vector<char*> exec_list(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace belay
