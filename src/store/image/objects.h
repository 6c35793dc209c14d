// The job's copies of the programs and libraries that its images map, which let it restart after a rebuild or an
// update.
//
// An object is named after the path, size and time of its original, so that a rank finds it without reading anything.
// It can be mapped in the original's place: the bytes, zeros up to a page boundary, and then a trailer with a checksum.
// The ranks of a job share the work of copying. Nothing here uses malloc or takes a lock of libc's.
#pragma once

#include <span>
#include <string>

#include "store/image/file.h"

namespace belay::store::image {

// Of the first `bytes` of a file, padded with zeros to whole pages. They are also written to `copy` if there is one.
std::uint64_t checksum_file(const File& file, std::uint64_t bytes, const File* copy = nullptr);

// Copies, durably, the first `object.bytes` of each file for which that is not zero, and fills in the rest of `object`.
void keep_objects(const std::string& objects, std::span<MappedFile> files);

// The original if it is unchanged, and else its object. Throws Damaged, or a Failure if there is no object.
File open_mapped_file(const std::string& objects, const MappedFile& file);

}  // namespace belay::store::image
