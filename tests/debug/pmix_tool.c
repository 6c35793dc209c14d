// pmix_tool PID ORDER...: a PMIx tool that attaches to a launcher and does as it is told.
//   table, local, local=HOST   prints that process table
//   held                       waits for PMIX_READY_FOR_DEBUG, and prints it
//   release, release=RANK      sends PMIX_DEBUGGER_RELEASE
//   pause                      prints "paused", and waits for a line of input
#include <pmix_tool.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static pmix_proc_t self;
static pmix_nspace_t job;
static sem_t announced, sent;
static char announcement[100];
static const bool yes = true;

static void check(pmix_status_t status, const char* what) {
  if (status >= 0) return;
  printf("%s: %s\n", what, PMIx_Error_string(status));
  exit(1);
}

static pmix_value_t* query(char* key, const char* host) {
  char* keys[] = {key, NULL};
  pmix_info_t qualifiers[3] = {0};
  size_t count = 0;
  PMIx_Info_load(&qualifiers[count++], PMIX_QUERY_REFRESH_CACHE, &yes, PMIX_BOOL);
  if (job[0]) PMIx_Info_load(&qualifiers[count++], PMIX_NSPACE, job, PMIX_STRING);
  if (host) PMIx_Info_load(&qualifiers[count++], PMIX_HOSTNAME, host, PMIX_STRING);
  pmix_query_t question = {keys, qualifiers, count};
  pmix_info_t* answers = NULL;
  check(PMIx_Query_info(&question, 1, &answers, &count), "query");
  return &answers[0].value;
}

static void print_table(char* key, const char* host) {
  const pmix_data_array_t* table = query(key, host)->data.darray;
  const pmix_proc_info_t* entries = table->array;
  for (size_t at = 0; at < table->size; ++at) {
    printf("rank %u %s %s %d\n", entries[at].proc.rank, entries[at].hostname, entries[at].executable_name,
           entries[at].pid);
  }
}

static void on_ready(size_t handler, pmix_status_t code, const pmix_proc_t* source, pmix_info_t* infos, size_t count,
                     pmix_info_t* results, size_t result_count, pmix_event_notification_cbfunc_fn_t done,
                     void* context) {
  (void)handler, (void)code, (void)source, (void)results, (void)result_count;
  const char* breakpoint = "nowhere";
  pmix_rank_t rank = PMIX_RANK_UNDEF;
  for (size_t at = 0; at < count; ++at) {
    if (strcmp(infos[at].key, PMIX_BREAKPOINT) == 0) breakpoint = infos[at].value.data.string;
    if (strcmp(infos[at].key, PMIX_EVENT_AFFECTED_PROC) == 0) rank = infos[at].value.data.proc->rank;
  }
  snprintf(announcement, sizeof announcement, "held %d at %s", rank == PMIX_RANK_WILDCARD ? -1 : (int)rank, breakpoint);
  done(PMIX_EVENT_ACTION_COMPLETE, NULL, 0, NULL, NULL, context);
  sem_post(&announced);
}

static void on_sent(pmix_status_t status, void* context) {
  (void)status, (void)context;
  sem_post(&sent);
}

static void release(pmix_rank_t rank) {
  pmix_proc_t target;
  PMIX_LOAD_PROCID(&target, job, rank);
  pmix_info_t range = {0};
  PMIx_Info_load(&range, PMIX_EVENT_CUSTOM_RANGE, &target, PMIX_PROC);
  check(PMIx_Notify_event(PMIX_DEBUGGER_RELEASE, &self, PMIX_RANGE_CUSTOM, &range, 1, on_sent, NULL), "release");
  sem_wait(&sent);
}

int main(int argc, char** argv) {
  setlinebuf(stdout);
  sem_init(&announced, 0, 0);
  sem_init(&sent, 0, 0);
  const pid_t launcher = atoi(argv[1]);
  pmix_info_t server = {0};
  PMIx_Info_load(&server, PMIX_SERVER_PIDINFO, &launcher, PMIX_PID);
  check(PMIx_tool_init(&self, &server, 1), "attach");
  PMIX_LOAD_NSPACE(job, query(PMIX_QUERY_NAMESPACES, NULL)->data.string);
  pmix_status_t ready = PMIX_READY_FOR_DEBUG;
  check(PMIx_Register_event_handler(&ready, 1, NULL, 0, on_ready, NULL, NULL), "register");

  for (int at = 2; at < argc; ++at) {
    char* argument = argv[at];
    const char* order = strsep(&argument, "=");
    if (strcmp(order, "table") == 0) print_table(PMIX_QUERY_PROC_TABLE, NULL);
    if (strcmp(order, "local") == 0) print_table(PMIX_QUERY_LOCAL_PROC_TABLE, argument);
    if (strcmp(order, "held") == 0 && sem_wait(&announced) == 0) puts(announcement);
    if (strcmp(order, "release") == 0) release(argument ? (pmix_rank_t)atoi(argument) : PMIX_RANK_WILDCARD);
    if (strcmp(order, "pause") == 0 && puts("paused") >= 0) getchar();
  }
  PMIx_tool_finalize();
  return 0;
}
