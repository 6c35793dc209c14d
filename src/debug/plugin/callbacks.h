// The binary interface between a debugger and its plug-in, as the MPI Forum's "MPI Message Queue Dumping Interface"
// fixes it (compatibility level 2). The handles interface uses the same callbacks.
#pragma once

#include <cstddef>

namespace belay::debug::plugin {

// The debugger's own.
struct Image;
struct Process;
struct Type;
// Ours, which the debugger keeps for us.
struct ImageInfo;
struct ProcessInfo;

using TargetAddress = unsigned long;

struct BasicCallbacks {
  void* (*allocate)(std::size_t);
  void (*free)(void*);
  void (*print)(const char*);
  char* (*error_string)(int);
  void (*put_image_info)(Image*, ImageInfo*);
  ImageInfo* (*get_image_info)(Image*);
  void (*put_process_info)(Process*, ProcessInfo*);
  ProcessInfo* (*get_process_info)(Process*);
};

struct ImageCallbacks {
  void (*get_type_sizes)(Process*, void*);
  int (*find_function)(Image*, const char*, int language, TargetAddress*);
  int (*find_symbol)(Image*, const char*, TargetAddress*);
  Type* (*find_type)(Image*, const char*, int language);
  int (*field_offset)(Type*, const char*);
  int (*size_of)(Type*);
};

struct ProcessCallbacks {
  int (*get_global_rank)(Process*);
  Image* (*get_image)(Process*);
  int (*fetch_data)(Process*, TargetAddress, int bytes, void*);
  void (*target_to_host)(Process*, const void*, void*, int);
};

}  // namespace belay::debug::plugin
