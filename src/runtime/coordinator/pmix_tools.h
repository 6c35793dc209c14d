// The launcher's end of --pmix-tools: it starts the server that PMIx tools attach to, and keeps it up to date. The job
// does not depend on that server. See runtime/pmi/tool_messages.h.
#pragma once

#include <optional>

#include "debug/mpir.h"
#include "runtime/io/link.h"
#include "runtime/pmi/helper.h"

namespace belay::runtime {

class PmixTools {
 public:
  struct Ports {
    std::function<void(const std::vector<int>& ranks)> release;  // empty for all
    std::function<void(const std::string&)> say;
  };

  // Throws a Failure if the server does not start.
  PmixTools(io::Loop& loop, const Ports& ports);

  void set_table(const std::vector<debug::mpir::Process>& processes);
  // kNoRank stands for all.
  void held(int rank, const char* breakpoint);
  void released(const std::vector<int>& ranks);

 private:
  // The server removes it too, if the launcher is killed.
  struct PrivateFolder {
    PrivateFolder();
    PrivateFolder(const PrivateFolder&) = delete;
    ~PrivateFolder();
    std::string path;
  };

  PrivateFolder folder_;
  std::optional<io::Link> link_;
  std::optional<pmi::Helper> server_;
};

}  // namespace belay::runtime
