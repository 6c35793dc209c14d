// Keeps other local users from putting their own files in place of a job's; docs/security.md has the model.
//
// In a folder that all may write, such as /tmp, a name belongs to whoever took it first. Such a name is *planted*
// unless it is this user's, root's, the folder's owner's, or a closed folder of one of this user's groups.
#pragma once

#include <sys/types.h>

#include <string>

namespace belay {

// Throws a Failure if the path, as far as it exists, leads through a planted name.
void refuse_planted_path(const std::string& path);

// As absolute_path(), and refuses likewise.
std::string trusted_path(const std::string& path);

// Throws a Failure unless the folder is this user's or root's, is reached by no planted name, and cannot be rearranged
// by everyone. Returns whether others may still add names to it.
bool check_own_folder(const std::string& path);

// Throws a Failure if the path exists and is another user's.
void check_owner(const std::string& path);
// As check_owner(), and also if others could have changed anything at or under the path.
void check_own_tree(const std::string& path);

// For a path that had no link in it at a checkpoint, and whose file belonged to this user or to `owner_then`: whether
// another user has planted something in its place. Ask after opening it; a name that is free for the taking counts.
// These two make their system calls directly and take no lock, so they may run in a rank that is being restored.
bool is_substitute(const std::string& path, uid_t owner_then = 0);
// Throws a Failure if it is.
void refuse_substitute(const std::string& path, uid_t owner_then = 0);

}  // namespace belay
