#include "mpi/io/view.h"

#include <algorithm>
#include <map>

#include "mpi/datatype/shape.h"
#include "mpi/io/storage.h"

namespace belay::mpi {
namespace {

// What a view needs to know of some runs.
struct Survey {
  std::int64_t first = 0;  // where the first run starts
  std::int64_t end = 0;    // where the last one ends
  std::size_t runs = 0;
  bool ascending = true;

  static Survey of(Run run) { return {run.offset, run.end(), 1}; }

  void append(const Survey& next) {
    if (runs == 0) first = next.first;
    ascending = ascending && next.ascending && (runs == 0 || next.first >= end);
    runs += runs != 0 && next.first == end ? next.runs - 1 : next.runs;
    end = next.end;
  }
};

// Takes time for each shape once, and none for counts.
class Surveyor {
 public:
  Survey survey(const Pattern& pattern) {
    const Survey item = pattern.shape ? survey(*pattern.shape) : Survey::of({0, pattern.item_bytes});
    const auto last = static_cast<std::int64_t>(pattern.count - 1);
    return {.first = pattern.offset + item.first,
            .end = pattern.offset + last * pattern.stride + item.end,
            .runs = item.runs * pattern.count,
            .ascending = item.ascending && (last == 0 || item.first + pattern.stride >= item.end)};
  }

 private:
  Survey survey(const Shape& shape) {
    Survey& all = known_[&shape];
    if (all.runs != 0) return all;
    for (const std::int32_t place : shape.places) all.append(Survey::of({place, shape.cell_bytes}));
    for (std::size_t i = 0; i < shape.runs.size(); ++i) {
      all.append(Survey::of({shape.runs[i], shape.starts[i + 1] - shape.starts[i]}));
    }
    for (const Pattern& part : shape.parts) all.append(survey(part));
    return all;
  }

  std::map<const Shape*, Survey> known_;
};

}  // namespace

View::View() : View(0, Datatype::from(MPI_BYTE), Datatype::from(MPI_BYTE), Representation::named("native")) {}

View::View(MPI_Offset displacement, const Datatype& etype, const Datatype& filetype,
           const Representation& representation)
    : displacement_(displacement),
      etype_(etype),
      filetype_(filetype),
      representation_(&representation),
      tile_(representation.in_file(filetype)),
      etype_bytes_(representation.in_file(etype)->size()) {
  if (displacement < 0) error(MPI_ERR_ARG, "the displacement is {}; it must not be negative", displacement);
  if (etype_bytes_ == 0) error(MPI_ERR_TYPE, "the etype is empty");
  if (filetype.size() % etype.size() != 0) {
    error(MPI_ERR_TYPE, "the filetype's {} bytes are no whole number of etypes of {}", filetype.size(), etype.size());
  }
  if (tile_->true_lower_bound() < 0 || tile_->extent() < 0) {
    error(MPI_ERR_IO, "the filetype has a negative displacement or extent");
  }
  checked_sum(displacement, tile_->true_lower_bound());
  pattern_ = tile_->tiling().moved(displacement);
  if (!has_gaps()) return;
  const Survey survey = Surveyor().survey(pattern_);
  if (survey.first != displacement + tile_->true_lower_bound()) error(MPI_ERR_IO, "the filetype's displacements fall");
  ascending_ = survey.ascending;
  mean_run_ = pattern_.bytes() / survey.runs;
}

void View::check_writable() const {
  if (ascending_ || Surveyor().survey(tile_->definition().pattern).ascending) return;
  error(MPI_ERR_IO, "in a file that is open for writing, a filetype's displacements must rise and not overlap");
}

std::size_t View::position_of(MPI_Offset etypes) const {
  if (etypes < 0) error(MPI_ERR_ARG, "the offset is {}; it must not be negative", etypes);
  return checked_product(etypes, etype_bytes_);
}

Stretch View::stretch(std::size_t position, std::size_t bytes) const {
  if (empty() || bytes == 0) return {position, 0};
  const std::int64_t last = checked_sum(position, bytes - 1);
  const std::int64_t last_tile =
      checked_product(has_gaps() ? last / tile_->size() : last, has_gaps() ? tile_->extent() : 1);
  if (checked_sum(last_tile, pattern_.offset) >= kFileLimit) error(MPI_ERR_ARG, "the access lies beyond 2^62 bytes");
  return {position, bytes};
}

std::int64_t View::offset_of(std::size_t position) const {
  if (empty()) return displacement_;
  return has_gaps() ? pattern_.offset_of(position) : pattern_.offset + static_cast<std::int64_t>(position);
}

std::size_t View::position_of_end(std::int64_t file_size) const {
  if (empty() || file_size <= displacement_) return 0;
  const std::int64_t reach = std::max<std::int64_t>(file_size - displacement_ - tile_->true_lower_bound(), 0);
  const std::size_t tiles = tile_->extent() == 0 ? 1 : reach / tile_->extent() + 1;
  return first_at_or_after(file_size, {0, tiles * tile_->size()});
}

Run View::span_of(Stretch stretch) const {
  if (stretch.bytes == 0) return {};
  if (!has_gaps()) return {offset_of(stretch.position), stretch.bytes};
  std::int64_t first = INT64_MAX;
  std::int64_t end = 0;
  if (ascending_) {
    first = offset_of(stretch.position);
    end = offset_of(stretch.end() - 1) + 1;
  } else {
    for_each_run(pattern_, stretch.position, stretch.bytes, [&](Run run) {
      first = std::min(first, run.offset);
      end = std::max(end, run.end());
    });
  }
  return {first, static_cast<std::size_t>(end - first)};
}

Stretch View::within(Stretch stretch, Run span) const {
  const std::size_t first = first_at_or_after(span.offset, stretch);
  const Stretch candidates{first, std::min(stretch.end() - first, span.bytes)};
  return {first, first_at_or_after(span.end(), candidates) - first};
}

std::size_t View::first_at_or_after(std::int64_t offset, Stretch among) const {
  if (among.bytes == 0 || offset_of(among.position) >= offset) return among.position;
  std::size_t before = among.position;
  std::size_t after = among.end();
  if (offset_of(after - 1) < offset) return after;
  while (after - before > 1) {
    const std::size_t middle = before + (after - before) / 2;
    (offset_of(middle) < offset ? before : after) = middle;
  }
  return after;
}

}  // namespace belay::mpi
