// The running program's place, and the lists that other programs are started with.
#pragma once

#include <string>
#include <vector>

namespace belay {

// Its absolute path.
std::string own_program();

// Where Belay is installed. For the programs in PREFIX/bin, and not for a rank.
std::string install_prefix();

// The path of one of the programs that Belay runs by itself.
std::string helper_program(const std::string& name);

// Arguments or an environment, as exec takes them. They point into `words`.
std::vector<char*> exec_list(const std::vector<std::string>& words);

}  // namespace belay
