// Writes the pages and the index of one image.
//
// Each page is hashed. One that the base image has at the same address with the same hash is not written: the base's
// pack is hard-linked into the new folder instead. A pack that has become mostly dead is not kept; its live pages are
// written anew, so an image holds on to at most about twice what it needs. Small images share nothing, which costs
// little and keeps damage to one from reaching the other.
//
// Allocates by operator new alone and takes no lock.
#pragma once

#include <deque>
#include <functional>

#include "base/hash.h"
#include "store/image/compression.h"
#include "store/image/file.h"

namespace belay::store::image {

class ImageWriter {
 public:
  // Copies a page. False if the image need not hold it.
  using PageSource = std::function<bool(std::uint64_t address, char* page)>;

  struct Options {
    std::string image;
    std::string base;  // may be empty, missing or damaged
    double disk_bytes_per_second = 1e9;
    bool write_behind = true;  // start the disk early, at the risk of waiting for it
  };

  struct Result {
    std::vector<File> unsynced;  // the image is durable once these files and folders are
    std::uint64_t bytes = 0;
    std::uint64_t rewritten_pages = 0;  // the base has them, with other contents
  };

  ImageWriter(Options options, PageSource source);

  // In any order, each address once.
  void add(std::uint64_t address);
  // The pages added so far may change from now on. Later ones may be read a second time, in finish().
  void let_go() { settled_ = pages_.size(); }
  // Fills in the packs and runs of `index`, and writes it.
  Result finish(Index index);

 private:
  struct Page {
    Run place;
    Hash128 hash;
  };

  void adopt_base();
  std::optional<Page> base_page(std::uint64_t address) const;
  bool stage(Page& page);
  void append(Page& page);
  void flush();
  void drop_dead_packs();
  void list_pages(Index& index);
  File write_file(const std::string& path, std::string_view bytes);

  Options options_;
  PageSource source_;
  Compressor compressor_;
  File pack_;
  std::unique_ptr<char[]> staged_;
  std::uint8_t staged_pages_ = 0;
  std::vector<Pack> packs_;  // this image's own, then those linked from the base
  std::deque<Page> pages_;
  std::size_t settled_ = 0;
  Result result_;

  std::vector<Run> base_runs_;  // with `pack` as in packs_, or 0 if that pack is not kept
  std::vector<std::uint64_t> base_first_page_;
  std::string base_hashes_;
};

}  // namespace belay::store::image
