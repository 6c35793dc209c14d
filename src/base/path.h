// Paths as strings, and the few operations on whole folders that several parts need. What can fail throws a Failure
// that names the path.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace belay {

// With links, "." and ".." resolved as far as the path exists.
std::string absolute_path(const std::string& path);
std::string parent_path(const std::string& path);
bool path_exists(const std::string& path);
bool is_folder(const std::string& path);

// The names in a folder, sorted; none if it does not exist.
std::vector<std::string> list_folder(const std::string& path);
// Makes a folder that only this user may enter, and its missing parents. Returns false if it was there already.
bool make_private_folder(const std::string& path);
// Removes what it can of a file or a whole folder.
void remove_tree(const std::string& path);
// Of a file, or of a folder's list of names.
void sync_path(const std::string& path);

enum class Durable : bool { kNo, kYes };
// Readers see the old content or the new, never a part.
void replace_file(const std::string& path, std::string_view content, Durable durable);

}  // namespace belay
