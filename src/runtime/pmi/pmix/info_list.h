// What both programs that hold OpenPMIx's server need to call it.
#pragma once

#include <pmix.h>

#include <cstdint>
#include <string>

#include "base/error.h"

namespace belay::runtime::pmi {

inline void check(pmix_status_t status, const char* call) {
  if (status != PMIX_SUCCESS && status != PMIX_OPERATION_SUCCEEDED) fail("{}: {}", call, PMIx_Error_string(status));
}

class InfoList {
 public:
  InfoList() = default;
  InfoList(const InfoList&) = delete;
  ~InfoList() {
    PMIx_Info_list_release(list_);
    PMIx_Data_array_destruct(&array_);
  }

  void add(const char* key, const std::string& text) { add(key, text.c_str(), PMIX_STRING); }
  void add(const char* key, std::uint32_t number) { add(key, &number, PMIX_UINT32); }
  void add(const char* key, const void* value, pmix_data_type_t type) {
    check(PMIx_Info_list_add(list_, key, value, type), key);
  }

  const pmix_data_array_t& finish() {
    check(PMIx_Info_list_convert(list_, &array_), "PMIx_Info_list_convert");
    return array_;
  }

 private:
  void* list_ = PMIx_Info_list_start();
  pmix_data_array_t array_{};
};

}  // namespace belay::runtime::pmi
