// Small operations on the text that users and other programs hand us.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace belay::launch {

std::string_view without_byte_order_mark(std::string_view text);

std::string lower_case(std::string_view text);

// A number that is all of `text` and not negative.
std::optional<int> whole_number(std::string_view text);

// The last few lines of a program's output, as one line without control characters.
std::string last_words(std::string_view output);

// The last message of Belay's own in a program's output, without its "belay: ".
std::optional<std::string> last_complaint(std::string_view output);

// One word to sh, csh and their kin, whatever it contains.
std::string shell_quote(std::string_view word);

// The value of an environment variable; empty if it is not set.
std::string variable(const char* name);

}  // namespace belay::launch
