/* Uses every kind of argument that differs between MPI's ABIs. Any MPI library runs it, on two ranks or more. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : failed(#condition, __LINE__))

static int rank, size;

static void failed(const char* condition, int line) {
  fprintf(stderr, "rank %d, line %d: %s\n", rank, line, condition);
  exit(1);
}

static int class_of(int code) {
  int error_class;
  MPI_Error_class(code, &error_class);
  return error_class;
}

static void messages(void) {
  const int next = (rank + 1) % size, previous = (rank + size - 1) % size;
  int out[3] = {rank, 2, 3}, in[5], count, flag;
  MPI_Status status;
  status.MPI_ERROR = 12345;
  MPI_Sendrecv(out, 3, MPI_INT, next, 7, in, 5, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
  MPI_Get_count(&status, MPI_INT, &count);
  CHECK(status.MPI_SOURCE == previous && status.MPI_TAG == 7 && count == 3 && in[0] == previous);
  CHECK(status.MPI_ERROR == 12345);
  MPI_Get_count(&status, MPI_DOUBLE, &count);
  CHECK(count == MPI_UNDEFINED);

  MPI_Recv(in, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &status);
  CHECK(status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG);

  MPI_Request request;
  MPI_Irecv(in, 1, MPI_INT, 0, 99, MPI_COMM_SELF, &request);
  MPI_Cancel(&request);
  MPI_Wait(&request, &status);
  MPI_Test_cancelled(&status, &flag);
  CHECK(flag && request == MPI_REQUEST_NULL);

  MPI_Count elements;
  MPI_Status_set_elements_x(&status, MPI_BYTE, (MPI_Count)5 << 32);
  MPI_Get_elements_x(&status, MPI_BYTE, &elements);
  CHECK(elements == (MPI_Count)5 << 32);

  MPI_Message message;
  MPI_Mprobe(MPI_PROC_NULL, 0, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
  CHECK(message == MPI_MESSAGE_NO_PROC);
  MPI_Mrecv(in, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
  CHECK(message == MPI_MESSAGE_NULL);

  /* Exactly the room that this program's header asks for. */
  char room[sizeof out + MPI_BSEND_OVERHEAD];
  void* detached;
  MPI_Buffer_attach(room, sizeof room);
  MPI_Bsend(out, 3, MPI_INT, 0, 1, MPI_COMM_SELF);
  MPI_Recv(in, 3, MPI_INT, 0, 1, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  MPI_Buffer_detach(&detached, &count);
  CHECK(detached == room && count == sizeof room);
}

static void many_requests(void) {
  enum { kMany = 200 };
  int in[kMany], index;
  MPI_Request requests[kMany];
  MPI_Status statuses[kMany];
  for (int i = 0; i < kMany; ++i) MPI_Irecv(&in[i], 1, MPI_INT, 0, i, MPI_COMM_SELF, &requests[i]);
  for (int i = 0; i < kMany; ++i) MPI_Send(&i, 1, MPI_INT, 0, i, MPI_COMM_SELF);
  MPI_Waitall(kMany, requests, statuses);
  for (int i = 0; i < kMany; ++i) CHECK(in[i] == i && statuses[i].MPI_TAG == i && requests[i] == MPI_REQUEST_NULL);
  MPI_Waitall(kMany, requests, MPI_STATUSES_IGNORE);
  MPI_Waitany(kMany, requests, &index, MPI_STATUS_IGNORE);
  CHECK(index == MPI_UNDEFINED);
}

static void add(void* in, void* inout, int* count, MPI_Datatype* type) {
  CHECK(*type == MPI_LONG);
  for (int i = 0; i < *count; ++i) ((long*)inout)[i] += ((long*)in)[i];
}

static void collectives(void) {
  long sum = rank + 1;
  MPI_Op op;
  MPI_Op_create(add, 1, &op);
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_LONG, op, MPI_COMM_WORLD);
  MPI_Op_free(&op);
  CHECK(sum == size * (size + 1) / 2 && op == MPI_OP_NULL);

  struct {
    double value;
    int owner;
  } best = {rank, rank};
  MPI_Allreduce(MPI_IN_PLACE, &best, 1, MPI_DOUBLE_INT, MPI_MAXLOC, MPI_COMM_WORLD);
  CHECK(best.owner == size - 1);

  int values[size], ones[size], offsets[size];
  MPI_Datatype types[size];
  for (int i = 0; i < size; ++i) values[i] = rank, ones[i] = 1, offsets[i] = i * sizeof(int), types[i] = MPI_INT;
  MPI_Alltoallw(MPI_IN_PLACE, NULL, NULL, NULL, values, ones, offsets, types, MPI_COMM_WORLD);
  for (int i = 0; i < size; ++i) CHECK(values[i] == i);

  MPI_Comm half, inter;
  int value = rank == 0 ? 42 : 0;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &half);
  MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - rank % 2, 5, &inter);
  MPI_Bcast(&value, 1, MPI_INT, rank == 0 ? MPI_ROOT : rank % 2 ? 0 : MPI_PROC_NULL, inter);
  CHECK(rank % 2 == 0 || value == 42);
  MPI_Comm_free(&inter);
  MPI_Comm_free(&half);
}

/* Where only the root needs a handle, programs often leave it uninitialised in the other ranks. */
static void ignored_handles(void) {
  const size_t garbage = 0x7ead0000;
  int all[size];
  MPI_Gather(&rank, 1, MPI_INT, all, 1, rank == 0 ? MPI_INT : (MPI_Datatype)garbage, 0, MPI_COMM_WORLD);
  CHECK(rank != 0 || all[size - 1] == size - 1);
  all[rank] = rank;
  MPI_Allgather(MPI_IN_PLACE, 0, (MPI_Datatype)garbage, all, 1, MPI_INT, MPI_COMM_WORLD);
  CHECK(all[size - 1] == size - 1);
}

static void communicators(void) {
  int result, source, destination, periodic = 0, weighted;
  MPI_Comm comm;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm);
  MPI_Comm_compare(comm, MPI_COMM_WORLD, &result);
  CHECK(result == MPI_CONGRUENT && MPI_Comm_f2c(MPI_Comm_c2f(comm)) == comm);
  MPI_Comm_free(&comm);
  CHECK(comm == MPI_COMM_NULL && MPI_Comm_f2c(MPI_Comm_c2f(MPI_COMM_SELF)) == MPI_COMM_SELF);

  MPI_Cart_create(MPI_COMM_WORLD, 1, &size, &periodic, 0, &comm);
  MPI_Topo_test(comm, &result);
  MPI_Cart_shift(comm, 0, 1, &source, &destination);
  CHECK(result == MPI_CART && source == (rank ? rank - 1 : MPI_PROC_NULL));
  int out[2] = {rank, rank}, in[2] = {-1, -1}, ones[2] = {1, 1};
  MPI_Aint offsets[2] = {0, sizeof(int)};
  MPI_Datatype types[2] = {MPI_INT, MPI_INT};
  MPI_Neighbor_alltoallw(out, ones, offsets, types, in, ones, offsets, types, comm);
  CHECK(in[0] == rank - 1);
  MPI_Comm_free(&comm);

  MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, &rank, MPI_UNWEIGHTED, 1, &rank, MPI_UNWEIGHTED, MPI_INFO_NULL, 0,
                                 &comm);
  MPI_Dist_graph_neighbors_count(comm, &source, &destination, &weighted);
  CHECK(source == 1 && !weighted);
  MPI_Comm_free(&comm);

  MPI_Group group;
  int ranks[2] = {MPI_PROC_NULL, 0}, translated[2];
  MPI_Comm_group(MPI_COMM_WORLD, &group);
  MPI_Group_translate_ranks(group, 2, ranks, group, translated);
  CHECK(translated[0] == MPI_PROC_NULL && translated[1] == 0);
  MPI_Group_free(&group);

  struct {
    char text[MPI_MAX_OBJECT_NAME];
    char guard;
  } name = {.guard = 'g'};
  char long_name[300] = {0};
  MPI_Comm_set_name(MPI_COMM_SELF, memset(long_name, 'x', sizeof long_name - 1));
  MPI_Comm_get_name(MPI_COMM_SELF, name.text, &result);
  CHECK(name.guard == 'g' && result == MPI_MAX_OBJECT_NAME - 1 && strlen(name.text) == (size_t)result);
}

/* Each key that the library reports must fit this program's MPI_MAX_INFO_KEY. */
static void hints(void) {
  MPI_Info info;
  int keys, length, flag;
  char key[MPI_MAX_INFO_KEY + 1];
  MPI_Comm_get_info(MPI_COMM_WORLD, &info);
  MPI_Info_get_nkeys(info, &keys);
  for (int i = 0; i < keys; ++i) {
    MPI_Info_get_nthkey(info, i, key);
    MPI_Info_get_valuelen(info, key, &length, &flag);
    CHECK(flag);
  }
  MPI_Info_free(&info);
}

static void datatypes(void) {
  int sizes[2] = {40, 40}, ways[2] = {MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_BLOCK}, grid[2] = {2, 1};
  int blocks[2] = {19, MPI_DISTRIBUTE_DFLT_DARG}, integers[12], counts[3], combiner, bytes;
  MPI_Aint addresses[1];
  MPI_Datatype type, inner;
  MPI_Type_create_darray(2, 0, 2, sizes, ways, blocks, grid, MPI_ORDER_FORTRAN, MPI_CHAR, &type);
  MPI_Type_get_envelope(type, &counts[0], &counts[1], &counts[2], &combiner);
  MPI_Type_get_contents(type, 12, 0, 1, integers, addresses, &inner);
  CHECK(combiner == MPI_COMBINER_DARRAY && inner == MPI_CHAR && integers[11] == MPI_ORDER_FORTRAN);
  CHECK(!memcmp(integers + 5, ways, sizeof ways) && !memcmp(integers + 7, blocks, sizeof blocks));
  MPI_Type_size(type, &bytes);
#ifndef BELAY_MPI /* in the standard ABI, 19 is the default */
  CHECK(bytes == 21 * 40);
#endif
  MPI_Type_free(&type);

  MPI_Type_contiguous(1 << 30, MPI_DOUBLE, &type);
  MPI_Type_size(type, &bytes);
  CHECK(bytes == MPI_UNDEFINED);
  MPI_Type_free(&type);
}

static int deletions;
static int count_deletion(MPI_Comm comm, int keyval, void* value, void* state) {
  deletions += comm != MPI_COMM_WORLD && keyval != MPI_KEYVAL_INVALID && value == &rank && state == &size;
  return MPI_SUCCESS;
}

static void attributes(void) {
  int key, flag, *value;
  MPI_Comm first, second;
  MPI_Comm_create_keyval(MPI_COMM_DUP_FN, count_deletion, &key, &size);
  MPI_Comm_dup(MPI_COMM_WORLD, &first);
  MPI_Comm_set_attr(first, key, &rank);
  MPI_Comm_dup(first, &second);
  MPI_Comm_free(&first);
  MPI_Comm_free(&second);
  MPI_Comm_free_keyval(&key);
  CHECK(deletions == 2 && key == MPI_KEYVAL_INVALID);
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &value, &flag);
  CHECK(flag && *value >= 32767);
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_IO, &value, &flag);
  CHECK(flag && *value == MPI_ANY_SOURCE);
}

static int handled;
static void remember(MPI_Comm* comm, int* code, ...) { handled = *comm == MPI_COMM_WORLD ? *code : MPI_SUCCESS; }

static void errors(void) {
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(remember, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  MPI_Errhandler_free(&handler);
  CHECK(class_of(MPI_Bcast(&rank, 1, MPI_INT, size, MPI_COMM_WORLD)) == MPI_ERR_ROOT &&
        class_of(handled) == MPI_ERR_ROOT);
  CHECK(class_of(MPI_Send(&rank, 1, MPI_INT, 0, MPI_ANY_TAG, MPI_COMM_WORLD)) == MPI_ERR_TAG);
  CHECK(class_of(MPI_Send(&rank, 1, MPI_DATATYPE_NULL, 0, 0, MPI_COMM_WORLD)) == MPI_ERR_TYPE);

  int own_class, code, flag, length, *last;
  char text[MPI_MAX_ERROR_STRING];
  MPI_Add_error_class(&own_class);
  MPI_Add_error_code(own_class, &code);
  MPI_Add_error_string(code, "mine");
  MPI_Error_string(code, text, &length);
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &last, &flag);
  CHECK(own_class > MPI_ERR_LASTCODE && *last >= own_class && class_of(code) == own_class && !strcmp(text, "mine"));
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

static int query(void* state, MPI_Status* status) {
  status->MPI_SOURCE = MPI_PROC_NULL;
  status->MPI_TAG = *(int*)state;
  MPI_Status_set_cancelled(status, 0);
  return MPI_Status_set_elements(status, MPI_INT, 6);
}
static int release(void* state) { return *(int*)state = MPI_SUCCESS; }
static int cancel(void* state, int complete) { return state && complete ? MPI_SUCCESS : MPI_ERR_OTHER; }

static void generalized_request(void) {
  int state = 9, count;
  MPI_Request request;
  MPI_Status status;
  MPI_Grequest_start(query, release, cancel, &state, &request);
  MPI_Grequest_complete(request);
  MPI_Wait(&request, &status);
  MPI_Get_count(&status, MPI_INT, &count);
  CHECK(status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == 9 && count == 6 && state == MPI_SUCCESS);
}

static void windows(void) {
  int *cell, *flavor, flag, one = 1, before;
  MPI_Win window;
  MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &window);
  MPI_Win_get_attr(window, MPI_WIN_CREATE_FLAVOR, &flavor, &flag);
  CHECK(flag && *flavor == MPI_WIN_FLAVOR_ALLOCATE);
  *cell = 0;
  MPI_Win_fence(MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED, window);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_lock(MPI_LOCK_SHARED, (rank + 1) % size, 0, window);
  MPI_Fetch_and_op(&one, &before, MPI_INT, (rank + 1) % size, 0, MPI_SUM, window);
  MPI_Win_unlock((rank + 1) % size, window);
  MPI_Barrier(MPI_COMM_WORLD);
  CHECK(before == 0 && *cell == 1);
  MPI_Win_free(&window);
}

static void files(void) {
  const int wanted = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
  int mode, count;
  MPI_File file;
  MPI_Status status;
  MPI_Offset position;
  CHECK(class_of(MPI_File_open(MPI_COMM_WORLD, "absent", MPI_MODE_RDONLY, MPI_INFO_NULL, &file)) ==
        MPI_ERR_NO_SUCH_FILE);
  MPI_File_open(MPI_COMM_WORLD, "tour.data", wanted, MPI_INFO_NULL, &file);
  MPI_File_get_amode(file, &mode);
  MPI_File_write_at_all(file, rank * sizeof rank, &rank, 1, MPI_INT, &status);
  MPI_Get_count(&status, MPI_INT, &count);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_File_seek(file, 0, MPI_SEEK_END);
  MPI_File_get_position(file, &position);
  CHECK(mode == wanted && count == 1 && position == size * 4 && MPI_File_f2c(MPI_File_c2f(file)) == file);
  MPI_File_close(&file);
  CHECK(file == MPI_FILE_NULL);
}

int main(int argc, char** argv) {
  int level;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  CHECK(level >= MPI_THREAD_FUNNELED && level <= MPI_THREAD_MULTIPLE);
  messages();
  MPI_Barrier(MPI_COMM_WORLD);
  many_requests();
  collectives();
  ignored_handles();
  communicators();
  hints();
  datatypes();
  attributes();
  errors();
  generalized_request();
  windows();
  files();
  if (rank == 0) printf("toured on %d ranks\n", size);
  return MPI_Finalize();
}
