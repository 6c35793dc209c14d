// Cartesian topologies. Ranks keep their order, so making one sends no message.

#include "mpi/api.h"
#include "mpi/comm/context.h"
#include "mpi/comm/create.h"
#include "mpi/topo/access.h"

namespace belay::mpi {
namespace {

// The number of points of a grid that must fit in `comm`.
int grid_points(const Comm& comm, int ndims, const int* dims) {
  if (ndims < 0) error(MPI_ERR_DIMS, "the number of dimensions is {}", ndims);
  if (ndims > 0 && !dims) null_argument("dims");
  std::int64_t points = 1;
  for (int axis = 0; axis < ndims; ++axis) {
    if (dims[axis] < 0) error(MPI_ERR_DIMS, "dimension {} has the length {}", axis, dims[axis]);
    points *= dims[axis];
    if (points > comm.size()) error(MPI_ERR_ARG, "the grid has more points than the {} ranks", comm.size());
  }
  return static_cast<int>(points);
}

// The difference in rank between neighbours along an axis.
int grid_stride(const Topology& grid, int axis) {
  int stride = 1;
  for (std::size_t later = axis + 1; later < grid.dims.size(); ++later) stride *= grid.dims[later];
  return stride;
}

int grid_coordinate(const Topology& grid, int rank, int axis) {
  return rank / grid_stride(grid, axis) % grid.dims[axis];
}

// Negative if it lies beyond an edge.
int wrap_coordinate(const Topology& grid, int axis, std::int64_t coordinate) {
  const int length = grid.dims[axis];
  if (grid.periods[axis]) return static_cast<int>((coordinate % length + length) % length);
  return coordinate >= 0 && coordinate < length ? static_cast<int>(coordinate) : -1;
}

int shifted_rank(const Topology& grid, int rank, int axis, std::int64_t distance) {
  const int from = grid_coordinate(grid, rank, axis);
  const int to = wrap_coordinate(grid, axis, from + distance);
  return to < 0 ? MPI_PROC_NULL : rank + (to - from) * grid_stride(grid, axis);
}

void lay_grid(Comm& comm, Topology grid) {
  grid.kind = MPI_CART;
  for (int axis = 0; axis < std::ssize(grid.dims); ++axis)
    for (const int distance : {-1, 1}) grid.sources.push_back(shifted_rank(grid, comm.rank(), axis, distance));
  grid.destinations = grid.sources;
  comm.set_topology(std::make_shared<const Topology>(std::move(grid)));
}

void check_room_for_axes(const Topology& grid, int maxdims) {
  if (maxdims < std::ssize(grid.dims))
    error(MPI_ERR_ARG, "maxdims is {}, but the grid has {} dimensions", maxdims, grid.dims.size());
}

}  // namespace

void api::Cart_create(MPI_Comm comm_old, int ndims, const int dims[], const int periods[], int /*reorder*/,
                      MPI_Comm* comm_cart) {
  Comm& parent = intracommunicator(comm_old);
  MPI_Comm& result = required(comm_cart, "comm_cart");
  result = MPI_COMM_NULL;
  const int points = grid_points(parent, ndims, dims);
  if (ndims > 0 && !periods) null_argument("periods");
  const Ref<Comm> comm = leading_ranks(parent, points);
  if (comm) {
    Topology grid;
    grid.dims.assign(dims, dims + ndims);
    for (int axis = 0; axis < ndims; ++axis) grid.periods.push_back(periods[axis] != 0);
    lay_grid(*comm, std::move(grid));
  }
  result = publish_child(comm, parent);
}

void api::Cart_map(MPI_Comm comm, int ndims, const int dims[], const int /*periods*/[], int* newrank) {
  const Comm& parent = intracommunicator(comm);
  required(newrank, "newrank") = parent.rank() < grid_points(parent, ndims, dims) ? parent.rank() : MPI_UNDEFINED;
}

void api::Cart_sub(MPI_Comm comm, const int remain_dims[], MPI_Comm* newcomm) {
  Comm& parent = Comm::from(comm);
  const Topology& grid = topology_of(parent, MPI_CART);
  MPI_Comm& result = required(newcomm, "newcomm");
  if (!grid.dims.empty() && !remain_dims) null_argument("remain_dims");

  Topology part;
  std::vector<int> members{parent.rank()};
  for (int axis = 0; axis < std::ssize(grid.dims); ++axis) {
    if (!remain_dims[axis]) continue;
    part.dims.push_back(grid.dims[axis]);
    part.periods.push_back(grid.periods[axis]);
    const int stride = grid_stride(grid, axis);
    const int own = grid_coordinate(grid, parent.rank(), axis);
    std::vector<int> lines;
    for (const int member : members)
      for (int step = 0; step < grid.dims[axis]; ++step) lines.push_back(member + (step - own) * stride);
    members = std::move(lines);
  }
  const std::uint64_t context = mix_context(parent.next_context(), members.front());
  for (int& member : members) member = parent.job_rank_of_peer(member);
  const Ref<Comm> child = make<Comm>(context, subgroup(parent.group(), std::move(members)));
  lay_grid(*child, std::move(part));
  result = publish_child(child, parent);
}

void api::Cartdim_get(MPI_Comm comm, int* ndims) {
  required(ndims, "ndims") = static_cast<int>(topology_of(Comm::from(comm), MPI_CART).dims.size());
}

void api::Cart_get(MPI_Comm comm, int maxdims, int dims[], int periods[], int coords[]) {
  const Comm& object = Comm::from(comm);
  const Topology& grid = topology_of(object, MPI_CART);
  Cart_coords(comm, object.rank(), maxdims, coords);
  return_list(grid.dims, maxdims, dims, "dims");
  return_list(grid.periods, maxdims, periods, "periods");
}

void api::Cart_coords(MPI_Comm comm, int rank, int maxdims, int coords[]) {
  const Comm& object = Comm::from(comm);
  const Topology& grid = topology_of(object, MPI_CART);
  check_topology_rank(rank, object.size());
  check_room_for_axes(grid, maxdims);
  if (!grid.dims.empty() && !coords) null_argument("coords");
  for (int axis = 0; axis < std::ssize(grid.dims); ++axis) coords[axis] = grid_coordinate(grid, rank, axis);
}

void api::Cart_rank(MPI_Comm comm, const int coords[], int* rank) {
  const Topology& grid = topology_of(Comm::from(comm), MPI_CART);
  if (!grid.dims.empty() && !coords) null_argument("coords");
  int found = 0;
  for (int axis = 0; axis < std::ssize(grid.dims); ++axis) {
    const int coordinate = wrap_coordinate(grid, axis, coords[axis]);
    if (coordinate < 0)
      error(MPI_ERR_ARG, "coordinate {} lies outside dimension {}, which has the length {} and is not periodic",
            coords[axis], axis, grid.dims[axis]);
    found = found * grid.dims[axis] + coordinate;
  }
  required(rank, "rank") = found;
}

void api::Cart_shift(MPI_Comm comm, int direction, int disp, int* rank_source, int* rank_dest) {
  const Comm& object = Comm::from(comm);
  const Topology& grid = topology_of(object, MPI_CART);
  if (direction < 0 || direction >= std::ssize(grid.dims))
    error(MPI_ERR_ARG, "there is no direction {} in {} dimensions", direction, grid.dims.size());
  required(rank_source, "rank_source") = shifted_rank(grid, object.rank(), direction, -std::int64_t{disp});
  required(rank_dest, "rank_dest") = shifted_rank(grid, object.rank(), direction, disp);
}

}  // namespace belay::mpi
