// Opening and closing files, and the calls that move no data.
#include "mpi/io/file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/path.h"
#include "mpi/api.h"
#include "mpi/coll/coll.h"
#include "mpi/core/process.h"
#include "mpi/info/text.h"
#include "mpi/io/agreement.h"
#include "mpi/io/scratch.h"
#include "mpi/io/transfer.h"

namespace belay::mpi {
namespace {

constexpr int kAccessModes = MPI_MODE_RDONLY | MPI_MODE_RDWR | MPI_MODE_WRONLY;
constexpr int kOtherModes = MPI_MODE_APPEND | MPI_MODE_CREATE | MPI_MODE_DELETE_ON_CLOSE | MPI_MODE_EXCL |
                            MPI_MODE_SEQUENTIAL | MPI_MODE_UNIQUE_OPEN;
// More writers than this on one host only queue up in its kernel.
constexpr std::size_t kAggregatorsPerHost = 4;
// A call to a file server costs far more than one to the page cache.
constexpr std::size_t kShortLocalRun = kBytesPerSystemCall;
constexpr std::size_t kShortNetworkRun = 1 << 20;
// Sieving a write moves the run and a gap, twice.
constexpr std::size_t kShortSievedRun = kBytesPerSystemCall / 4;

// ROMIO lets a name begin with its kind of file system, and programs pass such names.
std::string path_from(const char* filename) {
  const std::string_view name = &required(filename, "filename");
  for (const std::string_view prefix : {"ufs:", "nfs:", "xfs:", "lustre:", "gpfs:", "panfs:", "beegfs:"}) {
    if (equal_ignoring_case(name.substr(0, prefix.size()), prefix)) return std::string(name.substr(prefix.size()));
  }
  if (name.empty()) error(MPI_ERR_BAD_FILE, "the file name is empty");
  return std::string(name);
}

// The program may change its folder before a file is deleted on close.
std::string anchored(const std::string& path) { return path.starts_with('/') ? path : absolute_path(".") + "/" + path; }

int open_flags(int mode) {
  if (!std::has_single_bit(static_cast<unsigned>(mode & kAccessModes)) || (mode & ~(kAccessModes | kOtherModes))) {
    error(MPI_ERR_AMODE, "amode {} must have exactly one of MPI_MODE_RDONLY, _RDWR and _WRONLY, and only file modes",
          mode);
  }
  if ((mode & MPI_MODE_RDONLY) && (mode & (MPI_MODE_CREATE | MPI_MODE_EXCL))) {
    error(MPI_ERR_AMODE, "MPI_MODE_RDONLY does not go with MPI_MODE_CREATE or MPI_MODE_EXCL");
  }
  if ((mode & MPI_MODE_RDWR) && (mode & MPI_MODE_SEQUENTIAL)) {
    error(MPI_ERR_AMODE, "MPI_MODE_RDWR does not go with MPI_MODE_SEQUENTIAL");
  }
  if (mode & MPI_MODE_RDONLY) return O_RDONLY;
  return (mode & MPI_MODE_RDWR ? O_RDWR : O_WRONLY) | (mode & MPI_MODE_CREATE ? O_CREAT : 0);
}

void open_everywhere(File& file, const std::string& path) {
  const int flags = open_flags(file.mode);
  const auto open = [&](int extra) { file.storage.open(path, flags | extra, file.settings.permissions); };
  if (file.mode & MPI_MODE_CREATE) file.note_change();
  // Many hosts that create one file at once keep a file server busy for long.
  const bool first_creates = (file.mode & MPI_MODE_CREATE) && ((file.mode & MPI_MODE_EXCL) || !file.on_one_host);
  if (first_creates) {
    Verdict created;
    if (file.comm->rank() == 0) created.attempt([&] { open(file.mode & MPI_MODE_EXCL ? O_EXCL : 0); });
    created.agree(*file.comm);
  }
  Verdict opened;
  std::int64_t size = 0;
  opened.attempt([&] {
    if (!first_creates || file.comm->rank() != 0) open(0);
    if (file.mode & MPI_MODE_APPEND) size = file.storage.size();
  });
  file.pointer = opened.agree(*file.comm, size);
}

void remove_file(const std::string& path) {
  if (unlink(path.c_str()) != 0) file_error("delete", path);
}

void change_size(MPI_File fh, MPI_Offset size, void (Storage::*change)(std::int64_t)) {
  File& file = File::from(fh);
  check_same(*file.comm, size, "size");
  if (size < 0) error(MPI_ERR_ARG, "the size is {}; it must not be negative", size);
  file.check_allows(Direction::write);
  file.check_seekable();
  file.note_change();
  in_first_rank(*file.comm, [&] { return (file.storage.*change)(size), 0; });
}

std::size_t position_after_seek(const File& file, std::size_t current, MPI_Offset offset, int whence) {
  const View& view = file.view;
  switch (whence) {
    case MPI_SEEK_SET: current = 0; break;
    case MPI_SEEK_CUR: break;
    case MPI_SEEK_END: current = view.position_of_end(file.storage.size()); break;
    default: error(MPI_ERR_ARG, "whence is {}, which is no MPI_SEEK_ constant", whence);
  }
  return view.position_of(checked_sum(view.etypes_before(current), offset));
}

}  // namespace

File::File(Comm& parent, std::string path, int mode)
    : comm(parent.duplicate()), path(std::move(path)), mode(mode), job_ranks_(parent.group().job_ranks()) {
  error_handler = default_file_handler();
  std::vector<int> hosts;
  hosts.reserve(job_ranks_.size());
  for (const int rank : job_ranks_) hosts.push_back(process.first_hosts[rank]);
  std::ranges::sort(hosts);
  const std::size_t host_count = std::unique(hosts.begin(), hosts.end()) - hosts.begin();
  settings.aggregators = std::min(job_ranks_.size(), host_count * kAggregatorsPerHost);
  on_one_host = host_count == 1;
}

bool File::is_short_run(std::size_t bytes) const { return bytes < (on_one_host ? kShortLocalRun : kShortNetworkRun); }

void File::agree_on_methods() {
  enum : int { kSieves = 1, kAggregates = 2, kDoubtsLocks = 4 };
  int methods = on_one_host || storage.has_global_locks() ? 0 : kDoubtsLocks;
  if (view.has_gaps() && settings.writing.sieving != Choice::disable &&
      (settings.writing.sieving == Choice::enable || view.mean_run() < kShortSievedRun)) {
    methods |= kSieves;
  }
  if (is_short_run(view.mean_run()) || settings.reading.aggregation == Choice::enable ||
      settings.writing.aggregation == Choice::enable) {
    methods |= kAggregates;
  }
  coll::allreduce(*comm, &methods, 1, MPI_INT, MPI_BOR);
  may_aggregate = methods & kAggregates;
  is_in_run_of_writes = false;
  storage.expect_sieving(methods & kSieves);
  storage.doubt_others_locks(methods & kDoubtsLocks);
}

void File::check_allows(Direction direction) const {
  if (direction == Direction::read && (mode & MPI_MODE_WRONLY)) {
    error(MPI_ERR_ACCESS, "{} was opened with MPI_MODE_WRONLY", path);
  }
  if (direction == Direction::write && (mode & MPI_MODE_RDONLY)) {
    error(MPI_ERR_READ_ONLY, "{} was opened with MPI_MODE_RDONLY", path);
  }
}

void File::check_seekable() const {
  if (!(mode & MPI_MODE_SEQUENTIAL)) return;
  error(MPI_ERR_UNSUPPORTED_OPERATION, "{} was opened with MPI_MODE_SEQUENTIAL; use its shared pointer", path);
}

void File::note_change() const {
  if (job_ranks_.size() > 1) note_unrepeatable(job_ranks_, "it writes a file together with other ranks");
}

void File::set_atomic(bool wanted) {
  check_same(*comm, wanted, "flag");
  if (wanted && !(mode & MPI_MODE_RDONLY)) {
    in_first_rank(*comm, [&] { return storage.raise_beacon(comm->context()), 0; });
    Verdict verdict;
    verdict.attempt([&] { check_locks_meet(); });
    verdict.agree(*comm);
  }
  atomic = wanted;
}

void File::check_locks_meet() {
  if ((mode & MPI_MODE_RDONLY) || locks_met_at_ == counters().restarts) return;
  if (!storage.sees_beacon(comm->context())) {
    // Its holder may have died, which is for recovery to mend. An answer shows that it lives.
    shared_pointer->advance(0);
    if (!storage.sees_beacon(comm->context())) {
      error(MPI_ERR_UNSUPPORTED_OPERATION,
            "atomic mode needs file locks that hold between hosts, and those on {} do not; have its file system "
            "mounted with global locks, or use another",
            path);
    }
  }
  locks_met_at_ = counters().restarts;
}

void api::File_open(MPI_Comm comm, const char* filename, int amode, MPI_Info info, MPI_File* fh) {
  required(fh, "fh") = MPI_FILE_NULL;
  Comm& parent = intracommunicator(comm);
  const std::string path = path_from(filename);
  const Hints& hints = Hints::of(info);
  const auto file = make<File>(parent, amode & MPI_MODE_DELETE_ON_CLOSE ? anchored(path) : path, amode);
  file->settings.adopt(hints);
  check_same(*file->comm, amode, "amode");
  open_everywhere(*file, path);
  file->agree_on_methods();
  file->shared_pointer = std::make_unique<SharedPointer>(*file->comm);
  file->shared_pointer->position() = file->pointer;
  *fh = file->publish();
}

void api::File_close(MPI_File* fh) {
  const Ref<File> file = File::from(required(fh, "fh"));
  // A slower rank may still have to look for the beacon.
  if (file->atomic) coll::barrier(*file->comm);
  Verdict closed;
  closed.attempt([&] { file->storage.close(); });
  // After an error the handle stays, so that its error handler can be found, and closing it again succeeds.
  closed.agree(*file->comm);
  if (std::exchange(file->delete_on_close, false)) {
    file->note_change();
    in_first_rank(*file->comm, [&] { return remove_file(file->path), 0; });
  }
  file->shared_pointer.reset();
  Scratch::trim();
  file->withdraw();
  *fh = MPI_FILE_NULL;
}

void api::File_delete(const char* filename, MPI_Info info) {
  Hints::of(info);
  remove_file(path_from(filename));
}

void api::File_set_size(MPI_File fh, MPI_Offset size) { change_size(fh, size, &Storage::resize); }

void api::File_preallocate(MPI_File fh, MPI_Offset size) { change_size(fh, size, &Storage::preallocate); }

void api::File_get_size(MPI_File fh, MPI_Offset* size) { required(size, "size") = File::from(fh).storage.size(); }

void api::File_sync(MPI_File fh) { File::from(fh).storage.sync(); }

void api::File_get_group(MPI_File fh, MPI_Group* group) {
  Group& members = File::from(fh).comm->group();
  MPI_Group& handle = required(group, "group");
  handle = members.publish();
}

void api::File_get_amode(MPI_File fh, int* amode) { required(amode, "amode") = File::from(fh).mode; }

void api::File_set_info(MPI_File fh, MPI_Info info) {
  File& file = File::from(fh);
  file.settings.adopt(Hints::of(info));
  file.agree_on_methods();
}

void api::File_get_info(MPI_File fh, MPI_Info* info_used) {
  const File& file = File::from(fh);
  MPI_Info& handle = required(info_used, "info_used");
  Hints hints = file.settings.in_effect();
  if (file.path.size() < MPI_MAX_INFO_VAL) hints.set("filename", file.path);
  handle = hints.publish();
}

void api::File_set_view(MPI_File fh, MPI_Offset disp, MPI_Datatype etype, MPI_Datatype filetype, const char* datarep,
                        MPI_Info info) {
  File& file = File::from(fh);
  const bool sequential = file.mode & MPI_MODE_SEQUENTIAL;
  std::int64_t current = 0;
  if (sequential) {
    current = in_first_rank(*file.comm, [&] { return file.view.offset_of(file.shared_pointer->position()); });
  }
  View view;
  Verdict verdict;
  verdict.attempt([&] {
    if (sequential != (disp == MPI_DISPLACEMENT_CURRENT)) {
      error(MPI_ERR_ARG, "the displacement must be MPI_DISPLACEMENT_CURRENT just if the file is MPI_MODE_SEQUENTIAL");
    }
    view = View(sequential ? current : disp, Datatype::committed(etype), Datatype::committed(filetype),
                Representation::named(datarep));
    if (!(file.mode & MPI_MODE_RDONLY)) view.check_writable();
    file.settings.adopt(Hints::of(info));
  });
  verdict.agree(*file.comm);
  file.view = std::move(view);
  file.pointer = 0;
  file.shared_pointer->position() = 0;
  file.agree_on_methods();
  // A rank that still forbade sieving would slow the others' first writes down.
  if (file.may_aggregate) coll::barrier(*file.comm);
}

void api::File_get_view(MPI_File fh, MPI_Offset* disp, MPI_Datatype* etype, MPI_Datatype* filetype, char* datarep) {
  const View& view = File::from(fh).view;
  required(etype, "etype");
  required(filetype, "filetype");
  required(disp, "disp") = view.displacement();
  const std::string& name = view.representation().name();
  std::memcpy(&required(datarep, "datarep"), name.c_str(), name.size() + 1);
  *etype = view.etype().publish_copy();
  *filetype = view.filetype().publish_copy();
}

void api::File_get_type_extent(MPI_File fh, MPI_Datatype datatype, MPI_Count* extent) {
  const Representation& representation = File::from(fh).view.representation();
  required(extent, "extent") = representation.in_file(Datatype::from(datatype))->extent();
}

void api::File_set_atomicity(MPI_File fh, int flag) { File::from(fh).set_atomic(flag != 0); }

void api::File_get_atomicity(MPI_File fh, int* flag) { required(flag, "flag") = File::from(fh).atomic; }

void api::File_seek(MPI_File fh, MPI_Offset offset, int whence) {
  File& file = File::from(fh);
  file.check_seekable();
  file.pointer = position_after_seek(file, file.pointer, offset, whence);
}

void api::File_seek_shared(MPI_File fh, MPI_Offset offset, int whence) {
  File& file = File::from(fh);
  file.check_seekable();
  in_first_rank(*file.comm, [&] {
    std::size_t& position = file.shared_pointer->position();
    return position = position_after_seek(file, position, offset, whence);
  });
}

void api::File_get_position(MPI_File fh, MPI_Offset* offset) {
  const File& file = File::from(fh);
  file.check_seekable();
  required(offset, "offset") = file.view.etypes_before(file.pointer);
}

void api::File_get_position_shared(MPI_File fh, MPI_Offset* offset) {
  const File& file = File::from(fh);
  required(offset, "offset") = file.view.etypes_before(file.shared_pointer->advance(0));
}

void api::File_get_byte_offset(MPI_File fh, MPI_Offset offset, MPI_Offset* disp) {
  const View& view = File::from(fh).view;
  required(disp, "disp") = view.offset_of(view.stretch(view.position_of(offset), 1).position);
}

}  // namespace belay::mpi
