// Each case sets up some state, calls await_restore(), and checks the state. The test saves, kills and restores the
// process while it waits.
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : check_failed(#condition, __FILE__, __LINE__))

#define CASE(name)                                                                       \
  static void name(void);                                                                \
  __attribute__((constructor)) static void add_##name(void) { add_case(#name, (name)); } \
  static void name(void)

void add_case(const char* name, void (*body)(void));
void check_failed(const char* condition, const char* file, int line) __attribute__((noreturn));

// Creates the file "ready", and waits for the file "go".
void await_restore(void);

pthread_t start(void* (*body)(void*), void* argument);
void* join(pthread_t thread);
double seconds(clockid_t clock);
// Whether the next bytes from `fd` are `text`.
int reads(int fd, const char* text);
void put(int fd, const char* text);
char* map(size_t bytes, int flags, int fd);
