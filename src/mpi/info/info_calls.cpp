// The MPI_Info_* calls.

#include "mpi/api.h"
#include "mpi/core/error.h"
#include "mpi/info/info.h"
#include "mpi/info/text.h"

namespace belay::mpi {
namespace {

std::string_view info_key(const char* key) {
  if (!key || !*key) error(MPI_ERR_INFO_KEY, "the key is empty");
  const std::string_view text = key;
  if (text.size() >= MPI_MAX_INFO_KEY)
    error(MPI_ERR_INFO_KEY, "the key is longer than {} characters", MPI_MAX_INFO_KEY - 1);
  return text;
}

const std::string* info_value(MPI_Info info, const char* key, int* flag) {
  const Hints& hints = Info::from(info).hints;
  const std::string* value = hints.find(info_key(key));
  required(flag, "flag") = value != nullptr;
  return value;
}

}  // namespace

void api::Info_create(MPI_Info* info) {
  MPI_Info& result = required(info, "info");
  result = make<Info>()->publish();
}

void api::Info_dup(MPI_Info info, MPI_Info* newinfo) {
  const Hints& hints = Info::from(info).hints;
  MPI_Info& result = required(newinfo, "newinfo");
  result = hints.publish();
}

void api::Info_free(MPI_Info* info) {
  Info& object = Info::from(required(info, "info"));
  if (object.predefined()) error(MPI_ERR_INFO, "MPI_INFO_ENV cannot be freed");
  object.withdraw();
  *info = MPI_INFO_NULL;
}

void api::Info_set(MPI_Info info, const char* key, const char* value) {
  Hints& hints = Info::from(info).hints;
  const std::string_view name = info_key(key);
  if (!value) error(MPI_ERR_INFO_VALUE, "the value is a null pointer");
  const std::string_view text = value;
  if (text.size() > MPI_MAX_INFO_VAL)
    error(MPI_ERR_INFO_VALUE, "the value is longer than {} characters", int{MPI_MAX_INFO_VAL});
  hints.set(name, text);
}

void api::Info_delete(MPI_Info info, const char* key) {
  if (!Info::from(info).hints.erase(info_key(key))) error(MPI_ERR_INFO_NOKEY, "the key \"{}\" is not set", key);
}

void api::Info_get(MPI_Info info, const char* key, int valuelen, char* value, int* flag) {
  const std::string* text = info_value(info, key, flag);
  if (valuelen < 0) error(MPI_ERR_ARG, "valuelen is {}", valuelen);
  int length = 0;
  if (text) return_text(*text, value, std::min<int>(valuelen, MPI_MAX_INFO_VAL) + 1, &length);
}

void api::Info_get_valuelen(MPI_Info info, const char* key, int* valuelen, int* flag) {
  if (const std::string* text = info_value(info, key, flag))
    required(valuelen, "valuelen") = static_cast<int>(text->size());
}

void api::Info_get_string(MPI_Info info, const char* key, int* buflen, char* value, int* flag) {
  if (const std::string* text = info_value(info, key, flag)) return_sized_text(*text, value, buflen);
}

void api::Info_get_nkeys(MPI_Info info, int* nkeys) {
  required(nkeys, "nkeys") = static_cast<int>(Info::from(info).hints.pairs().size());
}

void api::Info_get_nthkey(MPI_Info info, int n, char* key) {
  const auto& pairs = Info::from(info).hints.pairs();
  if (n < 0 || n >= std::ssize(pairs)) error(MPI_ERR_ARG, "there is no key number {} among {}", n, pairs.size());
  int length = 0;
  return_text(pairs[n].key, key, MPI_MAX_INFO_KEY, &length);
}

}  // namespace belay::mpi
