#include "mpi/error/codes.h"

#include <map>

#include "mpi/api.h"
#include "mpi/core/error.h"
#include "mpi/info/text.h"

namespace belay::mpi {
namespace {

struct StandardClass {
  int code;
  const char* name;
  const char* meaning;
};

#define BELAY_ERROR_CLASS(code, meaning) \
  { code, #code, meaning }
constexpr StandardClass kStandardClasses[] = {
    BELAY_ERROR_CLASS(MPI_SUCCESS, "no error"),
    BELAY_ERROR_CLASS(MPI_ERR_BUFFER, "invalid buffer pointer"),
    BELAY_ERROR_CLASS(MPI_ERR_COUNT, "invalid count"),
    BELAY_ERROR_CLASS(MPI_ERR_TYPE, "invalid datatype"),
    BELAY_ERROR_CLASS(MPI_ERR_TAG, "invalid tag"),
    BELAY_ERROR_CLASS(MPI_ERR_COMM, "invalid communicator"),
    BELAY_ERROR_CLASS(MPI_ERR_RANK, "invalid rank"),
    BELAY_ERROR_CLASS(MPI_ERR_REQUEST, "invalid request"),
    BELAY_ERROR_CLASS(MPI_ERR_ROOT, "invalid root"),
    BELAY_ERROR_CLASS(MPI_ERR_GROUP, "invalid group"),
    BELAY_ERROR_CLASS(MPI_ERR_OP, "invalid operation"),
    BELAY_ERROR_CLASS(MPI_ERR_TOPOLOGY, "invalid topology"),
    BELAY_ERROR_CLASS(MPI_ERR_DIMS, "invalid dimensions"),
    BELAY_ERROR_CLASS(MPI_ERR_ARG, "invalid argument"),
    BELAY_ERROR_CLASS(MPI_ERR_UNKNOWN, "unknown error"),
    BELAY_ERROR_CLASS(MPI_ERR_TRUNCATE, "message truncated"),
    BELAY_ERROR_CLASS(MPI_ERR_OTHER, "error of no other class"),
    BELAY_ERROR_CLASS(MPI_ERR_INTERN, "internal error"),
    BELAY_ERROR_CLASS(MPI_ERR_PENDING, "request still pending"),
    BELAY_ERROR_CLASS(MPI_ERR_IN_STATUS, "the error codes are in the statuses"),
    BELAY_ERROR_CLASS(MPI_ERR_ACCESS, "permission denied"),
    BELAY_ERROR_CLASS(MPI_ERR_AMODE, "invalid access mode"),
    BELAY_ERROR_CLASS(MPI_ERR_ASSERT, "invalid assertion"),
    BELAY_ERROR_CLASS(MPI_ERR_BAD_FILE, "invalid file name"),
    BELAY_ERROR_CLASS(MPI_ERR_BASE, "invalid base address"),
    BELAY_ERROR_CLASS(MPI_ERR_CONVERSION, "a data conversion function failed"),
    BELAY_ERROR_CLASS(MPI_ERR_DISP, "invalid displacement"),
    BELAY_ERROR_CLASS(MPI_ERR_DUP_DATAREP, "data representation already registered"),
    BELAY_ERROR_CLASS(MPI_ERR_FILE_EXISTS, "file exists"),
    BELAY_ERROR_CLASS(MPI_ERR_FILE_IN_USE, "file in use"),
    BELAY_ERROR_CLASS(MPI_ERR_FILE, "invalid file handle"),
    BELAY_ERROR_CLASS(MPI_ERR_INFO_KEY, "invalid info key"),
    BELAY_ERROR_CLASS(MPI_ERR_INFO_NOKEY, "no such info key"),
    BELAY_ERROR_CLASS(MPI_ERR_INFO_VALUE, "invalid info value"),
    BELAY_ERROR_CLASS(MPI_ERR_INFO, "invalid info object"),
    BELAY_ERROR_CLASS(MPI_ERR_IO, "input or output error"),
    BELAY_ERROR_CLASS(MPI_ERR_KEYVAL, "invalid attribute key"),
    BELAY_ERROR_CLASS(MPI_ERR_LOCKTYPE, "invalid lock type"),
    BELAY_ERROR_CLASS(MPI_ERR_NAME, "no such service name"),
    BELAY_ERROR_CLASS(MPI_ERR_NO_MEM, "out of memory"),
    BELAY_ERROR_CLASS(MPI_ERR_NOT_SAME, "arguments differ between ranks"),
    BELAY_ERROR_CLASS(MPI_ERR_NO_SPACE, "no space left"),
    BELAY_ERROR_CLASS(MPI_ERR_NO_SUCH_FILE, "no such file"),
    BELAY_ERROR_CLASS(MPI_ERR_PORT, "invalid port name"),
    BELAY_ERROR_CLASS(MPI_ERR_QUOTA, "quota exceeded"),
    BELAY_ERROR_CLASS(MPI_ERR_READ_ONLY, "read-only file or file system"),
    BELAY_ERROR_CLASS(MPI_ERR_RMA_ATTACH, "memory cannot be attached"),
    BELAY_ERROR_CLASS(MPI_ERR_RMA_CONFLICT, "conflicting accesses to a window"),
    BELAY_ERROR_CLASS(MPI_ERR_RMA_RANGE, "access outside the window"),
    BELAY_ERROR_CLASS(MPI_ERR_RMA_SHARED, "memory cannot be shared"),
    BELAY_ERROR_CLASS(MPI_ERR_RMA_SYNC, "wrong synchronisation of one-sided calls"),
    BELAY_ERROR_CLASS(MPI_ERR_SERVICE, "invalid service name"),
    BELAY_ERROR_CLASS(MPI_ERR_SIZE, "invalid size"),
    BELAY_ERROR_CLASS(MPI_ERR_SPAWN, "processes could not be spawned"),
    BELAY_ERROR_CLASS(MPI_ERR_UNSUPPORTED_DATAREP, "unsupported data representation"),
    BELAY_ERROR_CLASS(MPI_ERR_UNSUPPORTED_OPERATION, "unsupported operation"),
    BELAY_ERROR_CLASS(MPI_ERR_WIN, "invalid window"),
    BELAY_ERROR_CLASS(MPI_ERR_RMA_FLAVOR, "wrong kind of window"),
    BELAY_ERROR_CLASS(MPI_ERR_PROC_ABORTED, "a peer has aborted"),
    BELAY_ERROR_CLASS(MPI_ERR_VALUE_TOO_LARGE, "value too large for its argument"),
    BELAY_ERROR_CLASS(MPI_ERR_SESSION, "invalid session"),
    BELAY_ERROR_CLASS(MPI_ERR_ERRHANDLER, "invalid error handler"),
    BELAY_ERROR_CLASS(MPI_ERR_ABI, "ABI mismatch"),
    BELAY_ERROR_CLASS(MPI_T_ERR_CANNOT_INIT, "the tool interface cannot be initialised"),
    BELAY_ERROR_CLASS(MPI_T_ERR_NOT_ACCESSIBLE, "not accessible now"),
    BELAY_ERROR_CLASS(MPI_T_ERR_NOT_INITIALIZED, "the tool interface is not initialised"),
    BELAY_ERROR_CLASS(MPI_T_ERR_NOT_SUPPORTED, "not supported"),
    BELAY_ERROR_CLASS(MPI_T_ERR_MEMORY, "out of memory"),
    BELAY_ERROR_CLASS(MPI_T_ERR_INVALID, "invalid use of the tool interface"),
    BELAY_ERROR_CLASS(MPI_T_ERR_INVALID_INDEX, "invalid index"),
    BELAY_ERROR_CLASS(MPI_T_ERR_INVALID_ITEM, "invalid item"),
    BELAY_ERROR_CLASS(MPI_T_ERR_INVALID_SESSION, "invalid tool session"),
    BELAY_ERROR_CLASS(MPI_T_ERR_INVALID_HANDLE, "invalid tool handle"),
    BELAY_ERROR_CLASS(MPI_T_ERR_INVALID_NAME, "no such name"),
    BELAY_ERROR_CLASS(MPI_T_ERR_OUT_OF_HANDLES, "no more handles"),
    BELAY_ERROR_CLASS(MPI_T_ERR_OUT_OF_SESSIONS, "no more tool sessions"),
    BELAY_ERROR_CLASS(MPI_T_ERR_CVAR_SET_NOT_NOW, "the variable cannot be set now"),
    BELAY_ERROR_CLASS(MPI_T_ERR_CVAR_SET_NEVER, "the variable cannot be set"),
    BELAY_ERROR_CLASS(MPI_T_ERR_PVAR_NO_WRITE, "the variable cannot be written or reset"),
    BELAY_ERROR_CLASS(MPI_T_ERR_PVAR_NO_STARTSTOP, "the variable cannot be started or stopped"),
    BELAY_ERROR_CLASS(MPI_T_ERR_PVAR_NO_ATOMIC, "the variable cannot be read and reset at once"),
};
#undef BELAY_ERROR_CLASS

const StandardClass* find_standard_class(int code) {
  for (const StandardClass& row : kStandardClasses)
    if (row.code == code) return &row;
  return nullptr;
}

struct UserCode {
  int error_class;  // a class is its own
  std::string text;
};

struct CodeBook {
  std::map<int, UserCode> user_codes;
  std::map<int, std::string> newest_detail;
  AttributeValue last_used = AttributeValue::integer(MPI_ERR_LASTCODE);

  int add(int error_class) {
    const int code = (user_codes.empty() ? MPI_ERR_LASTCODE : user_codes.rbegin()->first) + 1;
    user_codes[code].error_class = error_class == MPI_UNDEFINED ? code : error_class;
    update_last_used();
    return code;
  }
  void remove(int code) {
    if (!user_code(code).text.empty()) error(MPI_ERR_ARG, "{} still has a string; remove that first", code);
    user_codes.erase(code);
    update_last_used();
  }
  UserCode& user_code(int code) {
    const auto found = user_codes.find(code);
    if (found == user_codes.end()) error(MPI_ERR_ARG, "{} is not an error code that the program has added", code);
    return found->second;
  }
  // The attribute is the greatest class, whatever its name suggests.
  void update_last_used() {
    last_used.bits = MPI_ERR_LASTCODE;
    for (const auto& [code, entry] : user_codes)
      if (entry.error_class == code) last_used.bits = code;
  }
};

CodeBook& code_book() {
  static constinit CodeBook* book = nullptr;
  if (!book) book = new CodeBook;
  return *book;
}

}  // namespace

int class_of_code(int code) {
  if (find_standard_class(code) || code == MPI_ERR_LASTCODE) return code;
  const auto found = code_book().user_codes.find(code);
  return found == code_book().user_codes.end() ? MPI_ERR_UNKNOWN : found->second.error_class;
}

std::string name_of_code(int code) {
  if (const StandardClass* standard = find_standard_class(code)) return standard->name;
  const auto found = code_book().user_codes.find(code);
  if (found == code_book().user_codes.end() || found->second.text.empty()) return fmt::format("error code {}", code);
  return fmt::format("error code {} ({})", code, found->second.text);
}

void remember_detail(int code, std::string_view call, std::string_view detail) {
  if (find_standard_class(code)) code_book().newest_detail[code] = fmt::format("{}: {}", call, detail);
}

const AttributeValue& last_used_code() { return code_book().last_used; }

void api::Error_class(int errorcode, int* errorclass) { required(errorclass, "errorclass") = class_of_code(errorcode); }

void api::Error_string(int errorcode, char* string, int* resultlen) {
  const CodeBook& book = code_book();
  std::string text;
  if (const StandardClass* standard = find_standard_class(errorcode)) {
    text = fmt::format("{}: {}", standard->name, standard->meaning);
    if (const auto detail = book.newest_detail.find(errorcode); detail != book.newest_detail.end())
      text += fmt::format(" (last in {})", detail->second);
  } else {
    const auto found = book.user_codes.find(errorcode);
    text = found != book.user_codes.end() ? found->second.text : fmt::format("unknown error code {}", errorcode);
  }
  return_text(text, string, MPI_MAX_ERROR_STRING, resultlen);
}

void api::Add_error_class(int* errorclass) {
  int& result = required(errorclass, "errorclass");
  result = code_book().add(MPI_UNDEFINED);
}

void api::Add_error_code(int errorclass, int* errorcode) {
  int& result = required(errorcode, "errorcode");
  if (errorclass == MPI_SUCCESS || class_of_code(errorclass) != errorclass)
    error(MPI_ERR_ARG, "{} is not an error class", errorclass);
  result = code_book().add(errorclass);
}

void api::Add_error_string(int errorcode, const char* string) {
  if (!string) null_argument("string");
  const std::string_view text = string;
  if (text.size() > MPI_MAX_ERROR_STRING)
    error(MPI_ERR_ARG, "the string is longer than {} characters", int{MPI_MAX_ERROR_STRING});
  code_book().user_code(errorcode).text = text;
}

void api::Remove_error_string(int errorcode) { code_book().user_code(errorcode).text.clear(); }

void api::Remove_error_code(int errorcode) {
  if (code_book().user_code(errorcode).error_class == errorcode)
    error(MPI_ERR_ARG, "{} is a class; use MPI_Remove_error_class", errorcode);
  code_book().remove(errorcode);
}

void api::Remove_error_class(int errorclass) {
  CodeBook& book = code_book();
  if (book.user_code(errorclass).error_class != errorclass) error(MPI_ERR_ARG, "{} is not a class", errorclass);
  for (const auto& [code, entry] : book.user_codes)
    if (entry.error_class == errorclass && code != errorclass)
      error(MPI_ERR_ARG, "the class still has the code {}; remove that first", code);
  book.remove(errorclass);
}

}  // namespace belay::mpi
