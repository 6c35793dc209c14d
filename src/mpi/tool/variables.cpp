#include "mpi/tool/variables.h"

#include <algorithm>
#include <vector>

#include "base/version.h"
#include "mpi/api.h"
#include "mpi/info/text.h"

namespace belay::mpi {
namespace tool {
namespace {

int count_hosts(std::span<const int> hosts) {
  std::vector<int> distinct(hosts.begin(), hosts.end());
  std::sort(distinct.begin(), distinct.end());
  return static_cast<int>(std::unique(distinct.begin(), distinct.end()) - distinct.begin());
}

constexpr CategoryRow kCategories[] = {
    {"job", "Where and over what the job runs"},
    {"messages", "This rank's messages, including those of collectives and windows"},
    {"recovery", "Checkpoints, restarts and the message log"},
};

constexpr ControlVariable kControlVariables[] = {
    {"belay_version", "Belay's release", Category::job, nullptr, [] { return std::string(version()); }},
    {"belay_backend", "The MPI library that carries messages now; empty if none does", Category::job, nullptr,
     backend_name},
    {"belay_hosts", "The hosts on which the job runs now", Category::job, [] { return count_hosts(process.hosts); }},
    {"belay_first_hosts", "The hosts on which the job began, which fix the order of reductions", Category::job,
     [] { return count_hosts(process.first_hosts); }},
    {"belay_crowded", "1 if ranks outnumber cores, so that a waiting rank yields its core", Category::job,
     [] { return int{process.crowded}; }},
};

constexpr PerformanceVariable kPerformanceVariables[] = {
    {"messages_sent", "Messages sent", Category::messages, MPI_T_PVAR_CLASS_COUNTER, &Counters::messages_sent},
    {"bytes_sent", "Bytes in the messages sent", Category::messages, MPI_T_PVAR_CLASS_AGGREGATE, &Counters::bytes_sent},
    {"messages_received", "Messages received", Category::messages, MPI_T_PVAR_CLASS_COUNTER,
     &Counters::messages_received},
    {"posted_receives", "Receives that wait for a message", Category::messages, MPI_T_PVAR_CLASS_LEVEL,
     &Counters::posted_receives},
    {"unexpected_messages", "Messages that wait for a receive", Category::messages, MPI_T_PVAR_CLASS_LEVEL,
     &Counters::unexpected_messages},
    {"logged_bytes", "Bytes in this rank's message log", Category::recovery, MPI_T_PVAR_CLASS_LEVEL,
     &Counters::logged_bytes},
    {"checkpoints", "Checkpoints taken", Category::recovery, MPI_T_PVAR_CLASS_COUNTER, &Counters::checkpoints},
    {"restarts", "Times that this rank was restored", Category::recovery, MPI_T_PVAR_CLASS_COUNTER,
     &Counters::restarts},
};

// Stores the first `room` indices of the rows in a category, and returns how many there are.
template <class Row>
int list_members(std::span<const Row> rows, int category, int room, int* indices) {
  int count = 0;
  for (int index = 0; index < std::ssize(rows); ++index) {
    if (rows[index].category != static_cast<Category>(category)) continue;
    if (count < room) indices[count] = index;
    ++count;
  }
  return count;
}

template <class Row>
int return_members(std::span<const Row> rows, int category, int room, int* indices) {
  if (const int code = check_index(category, categories().size())) return code;
  if (room > 0 && !indices) return MPI_T_ERR_INVALID;
  list_members(rows, category, room, indices);
  return MPI_SUCCESS;
}

}  // namespace

std::span<const CategoryRow> categories() { return kCategories; }
std::span<const ControlVariable> control_variables() { return kControlVariables; }
std::span<const PerformanceVariable> performance_variables() { return kPerformanceVariables; }

void return_name(std::string_view text, char* buffer, int* length) {
  if (!length) return;
  if (!buffer || *length <= 0) {
    *length = static_cast<int>(text.size()) + 1;
    return;
  }
  return_text(text, buffer, *length, length);
  ++*length;
}

}  // namespace tool

int api::T_init_thread(int required, int* provided) {
  tool::return_if_wanted(provided, required);
  ++tool::users;
  return MPI_SUCCESS;
}

int api::T_finalize() {
  if (tool::users == 0) return MPI_T_ERR_NOT_INITIALIZED;
  --tool::users;
  return MPI_SUCCESS;
}

int api::T_category_get_num(int* num_cat) { return tool::return_count(tool::categories().size(), num_cat); }

int api::T_category_changed(int* update_number) { return tool::return_count(0, update_number); }

int api::T_category_get_index(const char* name, int* cat_index) {
  return tool::find_index(tool::categories(), name, cat_index);
}

int api::T_category_get_info(int cat_index, char* name, int* name_len, char* desc, int* desc_len, int* num_cvars,
                             int* num_pvars, int* num_categories) {
  if (const int code = tool::check_index(cat_index, tool::categories().size())) return code;
  tool::return_name(tool::categories()[cat_index].name, name, name_len);
  tool::return_name(tool::categories()[cat_index].description, desc, desc_len);
  tool::return_if_wanted(num_cvars, tool::list_members(tool::control_variables(), cat_index, 0, nullptr));
  tool::return_if_wanted(num_pvars, tool::list_members(tool::performance_variables(), cat_index, 0, nullptr));
  tool::return_if_wanted(num_categories, 0);
  return MPI_SUCCESS;
}

int api::T_category_get_cvars(int cat_index, int len, int indices[]) {
  return tool::return_members(tool::control_variables(), cat_index, len, indices);
}

int api::T_category_get_pvars(int cat_index, int len, int indices[]) {
  return tool::return_members(tool::performance_variables(), cat_index, len, indices);
}

int api::T_category_get_categories(int cat_index, int /*len*/, int /*indices*/[]) {
  return tool::check_index(cat_index, tool::categories().size());
}

}  // namespace belay::mpi
