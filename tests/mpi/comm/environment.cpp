// Attributes, info objects, error handlers, sessions and the tool interface.

#include <climits>
#include <string>
#include <vector>

#include "mpi/comm/context_book.h"
#include "mpi/suite.h"

namespace {

void* as_value(std::intptr_t number) { return reinterpret_cast<void*>(number); }

struct AttributeLog {
  std::vector<std::intptr_t> deleted;
  int result = MPI_SUCCESS;
};

int log_deletion(MPI_Comm /*comm*/, int /*keyval*/, void* value, void* state) {
  auto& log = *static_cast<AttributeLog*>(state);
  if (log.result == MPI_SUCCESS) log.deleted.push_back(reinterpret_cast<std::intptr_t>(value));
  return log.result;
}

int refuse_copy(MPI_Comm /*comm*/, int /*keyval*/, void* /*state*/, void* /*in*/, void* /*out*/, int* /*flag*/) {
  return MPI_ERR_QUOTA;
}

TEST(Attribute, CopiesAsItsKeySaysAndDeletesTheNewestFirst) {
  AttributeLog log;
  int copied = 0, dropped = 0, found = 0;
  OK(MPI_Comm_create_keyval(MPI_COMM_DUP_FN, log_deletion, &copied, &log));
  OK(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, log_deletion, &dropped, &log));
  MPI_Comm comm = MPI_COMM_NULL, copy = MPI_COMM_NULL;
  OK(MPI_Comm_dup(MPI_COMM_SELF, &comm));
  OK(MPI_Comm_set_attr(comm, copied, as_value(1)));
  OK(MPI_Comm_set_attr(comm, copied, as_value(2)));
  OK(MPI_Comm_set_attr(comm, dropped, as_value(3)));
  OK(MPI_Comm_dup(comm, &copy));
  void* value = nullptr;
  OK(MPI_Comm_get_attr(copy, dropped, &value, &found));
  EXPECT_FALSE(found);
  EXPECT_EQ(MPI_Type_set_attr(MPI_INT, copied, nullptr), MPI_ERR_KEYVAL);

  // A key outlives its handle for as long as it is in use.
  OK(MPI_Comm_free_keyval(&copied));
  OK(MPI_Comm_free(&comm));
  OK(MPI_Comm_free(&copy));
  EXPECT_EQ(log.deleted, (std::vector<std::intptr_t>{1, 3, 2, 2}));
}

TEST(Attribute, AFailingFunctionFailsTheCallAndLosesNothing) {
  AttributeLog log{.result = MPI_ERR_ACCESS};
  int keyval = 0;
  OK(MPI_Comm_create_keyval(refuse_copy, log_deletion, &keyval, &log));
  MPI_Comm comm = MPI_COMM_NULL, copy = MPI_COMM_SELF;
  OK(MPI_Comm_dup(MPI_COMM_SELF, &comm));
  OK(MPI_Comm_set_attr(comm, keyval, as_value(4)));
  EXPECT_EQ(MPI_Comm_dup(comm, &copy), MPI_ERR_QUOTA);
  EXPECT_EQ(copy, MPI_COMM_NULL);
  EXPECT_EQ(MPI_Comm_free(&comm), MPI_ERR_ACCESS);
  log.result = MPI_SUCCESS;
  OK(MPI_Comm_free(&comm));
  EXPECT_EQ(log.deleted, std::vector<std::intptr_t>{4});
}

TEST(Attribute, PredefinedOnesAreReadOnly) {
  int* limit = nullptr;
  int found = 0;
  OK(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &limit, &found));
  EXPECT_EQ(*limit, INT_MAX);
  EXPECT_EQ(MPI_Comm_delete_attr(MPI_COMM_WORLD, MPI_TAG_UB), MPI_ERR_KEYVAL);
}

std::string hint(MPI_Info info, const char* key) {
  char value[MPI_MAX_INFO_VAL + 1];
  int length = sizeof value, found = 0;
  MPI_Info_get_string(info, key, &length, value, &found);
  return found ? value : "unset";
}

TEST(Info, KeepsOrderAndCutsValuesToFit) {
  MPI_Info info = MPI_INFO_NULL;
  OK(MPI_Info_create(&info));
  OK(MPI_Info_set(info, "b", "first"));
  OK(MPI_Info_set(info, "a", "other"));
  OK(MPI_Info_set(info, "b", "second"));
  char text[MPI_MAX_INFO_KEY];
  OK(MPI_Info_get_nthkey(info, 0, text));
  EXPECT_STREQ(text, "b");
  int length = 4, found = 0;
  OK(MPI_Info_get_string(info, "b", &length, text, &found));
  EXPECT_STREQ(text, "sec");
  EXPECT_EQ(length, 7);
  EXPECT_EQ(MPI_Info_delete(info, "c"), MPI_ERR_INFO_NOKEY);
  EXPECT_EQ(MPI_Info_set(info, std::string(MPI_MAX_INFO_KEY + 1, 'k').c_str(), "v"), MPI_ERR_INFO_KEY);
  EXPECT_EQ(MPI_Info_set(info, "k", std::string(MPI_MAX_INFO_VAL + 1, 'v').c_str()), MPI_ERR_INFO_VALUE);
  EXPECT_EQ(hint(MPI_INFO_ENV, "maxprocs"), std::to_string(suite::size()));
}

TEST(Info, ACommunicatorReportsOnlyTheHintsThatItKnows) {
  MPI_Info info = MPI_INFO_NULL;
  OK(MPI_Info_create(&info));
  OK(MPI_Info_set(info, "mpi_assert_no_any_tag", " TRUE"));
  OK(MPI_Info_set(info, "unheard_of", "1"));
  MPI_Comm comm = MPI_COMM_NULL;
  OK(MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &comm));
  OK(MPI_Comm_get_info(comm, &info));
  EXPECT_EQ(hint(info, "mpi_assert_no_any_tag"), "true");
  EXPECT_EQ(hint(info, "mpi_assert_no_any_source"), "false");
  EXPECT_EQ(hint(info, "unheard_of"), "unset");
}

std::string error_text(int code) {
  char text[MPI_MAX_ERROR_STRING];
  int length = 0;
  MPI_Error_string(code, text, &length);
  return {text, static_cast<std::size_t>(length)};
}

std::vector<int> seen;
void note_error(MPI_Comm* comm, int* code, ...) { seen = {suite::size(*comm), *code}; }

TEST(Error, AHandlerIsInheritedAndMayCallMpi) {
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  OK(MPI_Comm_create_errhandler(note_error, &handler));
  MPI_Comm parent = MPI_COMM_NULL, child = MPI_COMM_NULL;
  OK(MPI_Comm_dup(MPI_COMM_WORLD, &parent));
  OK(MPI_Comm_set_errhandler(parent, handler));
  OK(MPI_Errhandler_free(&handler));
  OK(MPI_Comm_split(parent, suite::rank(), 0, &child));
  EXPECT_EQ(MPI_Send(nullptr, 0, MPI_INT, 77, 0, child), MPI_ERR_RANK);
  EXPECT_EQ(seen, (std::vector<int>{1, MPI_ERR_RANK}));
  EXPECT_NE(error_text(MPI_ERR_RANK).find("MPI_Send"), std::string::npos);
  EXPECT_NE(error_text(MPI_ERR_RANK).find("77"), std::string::npos);
}

void change_code(MPI_File* /*file*/, int* code, ...) { *code = MPI_ERR_QUOTA; }

TEST(Error, TheCallReturnsTheCodeThatItsHandlerLeaves) {
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  OK(MPI_File_create_errhandler(change_code, &handler));
  OK(MPI_File_set_errhandler(MPI_FILE_NULL, handler));
  OK(MPI_Errhandler_free(&handler));
  EXPECT_EQ(MPI_File_delete("no such file", MPI_INFO_NULL), MPI_ERR_QUOTA);
  OK(MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN));
}

TEST(Limits, TheLargestTagWorksAndAMessageTooLongToCountIsRefused) {
  int value = 7;
  MPI_Status status;
  OK(MPI_Sendrecv_replace(&value, 1, MPI_INT, (suite::rank() + 1) % suite::size(), INT_MAX, MPI_ANY_SOURCE, INT_MAX,
                          MPI_COMM_WORLD, &status));
  EXPECT_EQ(status.MPI_TAG, INT_MAX);
  EXPECT_EQ(MPI_Send_c(&value, MPI_Count{1} << 61, MPI_INT, 0, 0, MPI_COMM_WORLD), MPI_ERR_COUNT);
}

// The predefined communicators' contexts are made from their groups and names too.
TEST(Context, NoStringTagLeadsToThatOfAnotherCommunicator) {
  MPI_Group everyone = MPI_GROUP_NULL;
  OK(MPI_Comm_group(MPI_COMM_SELF, &everyone));
  std::vector<MPI_Comm> made;
  for (int i = 0; i < 50; ++i) {
    OK(MPI_Comm_dup(MPI_COMM_SELF, &made.emplace_back()));
    OK(MPI_Comm_create_from_group(everyone, "MPI_COMM_SELF", MPI_INFO_NULL, MPI_ERRORS_RETURN, &made.emplace_back()));
  }
  for (MPI_Comm& comm : made) OK(MPI_Comm_free(&comm));
  OK(MPI_Group_free(&everyone));
}

TEST(Context, AClashIsSeenEvenAfterTheOlderOneWasFreed) {
  using belay::mpi::ContextBook;
  ContextBook book;
  for (std::uint64_t context = 0; context < 3 * ContextBook::kRemembered; ++context) {
    ASSERT_TRUE(book.claim(context));
    ASSERT_FALSE(book.claim(context));
    if (context != 0) book.release(context);
  }
  EXPECT_FALSE(book.claim(0)) << "it is still in use";
  EXPECT_FALSE(book.claim(2 * ContextBook::kRemembered));
  EXPECT_TRUE(book.claim(2 * ContextBook::kRemembered - 1)) << "the book grows without bound";
}

TEST(Context, UsesAreForgottenWithTheirParent) {
  belay::mpi::ContextBook book;
  EXPECT_EQ(book.count_use(4, 7), 1);
  EXPECT_EQ(book.count_use(8, 7), 1);
  book.release(8);
  EXPECT_EQ(book.count_use(4, 7), 2);
  EXPECT_EQ(book.count_use(8, 7), 1);
}

TEST(Error, TheProgramAddsAndRemovesItsOwnCodes) {
  int error_class = 0, code = 0, found = 0;
  OK(MPI_Add_error_class(&error_class));
  OK(MPI_Add_error_code(error_class, &code));
  OK(MPI_Add_error_string(code, "the mesh is inside out"));
  EXPECT_EQ(suite::error_class(code), error_class);
  EXPECT_EQ(error_text(code), "the mesh is inside out");
  int* last = nullptr;
  OK(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &last, &found));
  EXPECT_GE(*last, error_class);
  EXPECT_EQ(MPI_Remove_error_class(error_class), MPI_ERR_ARG);
  OK(MPI_Remove_error_string(code));
  OK(MPI_Remove_error_code(code));
  OK(MPI_Remove_error_class(error_class));
}

TEST(Session, MakesACommunicatorFromAProcessSet) {
  MPI_Session session = MPI_SESSION_NULL;
  OK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session));
  MPI_Info info = MPI_INFO_NULL;
  OK(MPI_Session_get_pset_info(session, "mpi://WORLD", &info));
  EXPECT_EQ(hint(info, "mpi_size"), std::to_string(suite::size()));
  MPI_Group group = MPI_GROUP_NULL;
  EXPECT_EQ(MPI_Group_from_session_pset(session, "mpi://NOWHERE", &group), MPI_ERR_ARG);
  OK(MPI_Group_from_session_pset(session, "mpi://WORLD", &group));
  MPI_Comm comm = MPI_COMM_NULL;
  OK(MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm));
  int count = 1;
  OK(MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, comm));
  EXPECT_EQ(count, suite::size());
  OK(MPI_Comm_free(&comm));
  OK(MPI_Session_finalize(&session));
}

TEST(Memory, IsAlignedAsAskedOrRefused) {
  MPI_Info info = MPI_INFO_NULL;
  OK(MPI_Info_create(&info));
  OK(MPI_Info_set(info, "mpi_minimum_memory_alignment", "65536"));
  void* memory = nullptr;
  OK(MPI_Alloc_mem(10, info, &memory));
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(memory) % 65536, 0);
  OK(MPI_Free_mem(memory));
  EXPECT_EQ(MPI_Alloc_mem(INTPTR_MAX / 2, MPI_INFO_NULL, &memory), MPI_ERR_NO_MEM);
}

TEST(Tool, ACounterRunsOnlyWhileItIsStarted) {
  int index = 0, count = 0;
  EXPECT_EQ(MPI_T_pvar_get_num(&count), MPI_T_ERR_NOT_INITIALIZED);
  OK(MPI_T_init_thread(MPI_THREAD_SINGLE, &count));
  OK(MPI_T_pvar_get_index("bytes_sent", MPI_T_PVAR_CLASS_AGGREGATE, &index));
  MPI_T_pvar_session session = MPI_T_PVAR_SESSION_NULL;
  MPI_T_pvar_handle meter = MPI_T_PVAR_HANDLE_NULL;
  OK(MPI_T_pvar_session_create(&session));
  OK(MPI_T_pvar_handle_alloc(session, index, nullptr, &meter, &count));
  const auto pass_on = [](int bytes) {
    char out[100] = {}, in[100];
    MPI_Sendrecv(out, bytes, MPI_BYTE, (suite::rank() + 1) % suite::size(), 0, in, bytes, MPI_BYTE, MPI_ANY_SOURCE, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  };
  pass_on(11);
  OK(MPI_T_pvar_start(session, meter));
  pass_on(23);
  OK(MPI_T_pvar_stop(session, MPI_T_PVAR_ALL_HANDLES));
  pass_on(47);
  unsigned long long sent = 0;
  OK(MPI_T_pvar_readreset(session, meter, &sent));
  EXPECT_EQ(sent, 23);
  OK(MPI_T_pvar_read(session, meter, &sent));
  EXPECT_EQ(sent, 0);
  OK(MPI_T_pvar_session_free(&session));

  MPI_T_cvar_handle setting = MPI_T_CVAR_HANDLE_NULL;
  OK(MPI_T_cvar_get_index("belay_hosts", &index));
  OK(MPI_T_cvar_handle_alloc(index, nullptr, &setting, &count));
  OK(MPI_T_cvar_read(setting, &count));
  EXPECT_TRUE(count >= 1 && count <= suite::size());
  EXPECT_EQ(MPI_T_cvar_write(setting, &count), MPI_T_ERR_CVAR_SET_NEVER);
  OK(MPI_T_finalize());
}

}  // namespace
