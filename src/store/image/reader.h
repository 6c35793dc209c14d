// Reads the pages of an image, checking each block as it goes.
#pragma once

#include <string>

#include "store/image/index.h"

namespace belay::store::image {

// Puts every saved page at its address, which must be writable. Throws Damaged.
void load_pages(const std::string& image, const Index& index);

// Also reads the blocks that no run uses, and stores nothing. Throws Damaged.
void verify_pages(const std::string& image, const Index& index);

}  // namespace belay::store::image
