// The blocking collectives.

#include "mpi/api.h"
#include "mpi/coll/describe.h"

namespace belay::mpi {

using coll::blocking;
using coll::Items;
using coll::TypedItems;
using coll::VaryingItems;
using coll::describe::Reduced;
namespace describe = coll::describe;

void api::Barrier(MPI_Comm comm) { blocking<describe::barrier>(comm); }

void api::Bcast(void* buffer, MPI_Count count, MPI_Datatype datatype, int root, MPI_Comm comm) {
  blocking<describe::broadcast>(comm, Items{buffer, count, datatype}, root);
}

void api::Gather(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf, MPI_Count recvcount,
                 MPI_Datatype recvtype, int root, MPI_Comm comm) {
  blocking<describe::gather<Items>>(comm, Items{sendbuf, sendcount, sendtype}, Items{recvbuf, recvcount, recvtype},
                                    root);
}

void api::Gatherv(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf, Counts recvcounts,
                  Counts displs, MPI_Datatype recvtype, int root, MPI_Comm comm) {
  blocking<describe::gather<VaryingItems>>(comm, Items{sendbuf, sendcount, sendtype},
                                           VaryingItems{recvbuf, recvcounts, displs, recvtype}, root);
}

void api::Scatter(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf, MPI_Count recvcount,
                  MPI_Datatype recvtype, int root, MPI_Comm comm) {
  blocking<describe::scatter<Items>>(comm, Items{sendbuf, sendcount, sendtype}, Items{recvbuf, recvcount, recvtype},
                                     root);
}

void api::Scatterv(const void* sendbuf, Counts sendcounts, Counts displs, MPI_Datatype sendtype, void* recvbuf,
                   MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm) {
  blocking<describe::scatter<VaryingItems>>(comm, VaryingItems{sendbuf, sendcounts, displs, sendtype},
                                            Items{recvbuf, recvcount, recvtype}, root);
}

void api::Allgather(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf, MPI_Count recvcount,
                    MPI_Datatype recvtype, MPI_Comm comm) {
  blocking<describe::allgather<Items>>(comm, Items{sendbuf, sendcount, sendtype}, Items{recvbuf, recvcount, recvtype});
}

void api::Allgatherv(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf, Counts recvcounts,
                     Counts displs, MPI_Datatype recvtype, MPI_Comm comm) {
  blocking<describe::allgather<VaryingItems>>(comm, Items{sendbuf, sendcount, sendtype},
                                              VaryingItems{recvbuf, recvcounts, displs, recvtype});
}

void api::Alltoall(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf, MPI_Count recvcount,
                   MPI_Datatype recvtype, MPI_Comm comm) {
  blocking<describe::alltoall<Items>>(comm, Items{sendbuf, sendcount, sendtype}, Items{recvbuf, recvcount, recvtype});
}

void api::Alltoallv(const void* sendbuf, Counts sendcounts, Counts sdispls, MPI_Datatype sendtype, void* recvbuf,
                    Counts recvcounts, Counts rdispls, MPI_Datatype recvtype, MPI_Comm comm) {
  blocking<describe::alltoall<VaryingItems>>(comm, VaryingItems{sendbuf, sendcounts, sdispls, sendtype},
                                             VaryingItems{recvbuf, recvcounts, rdispls, recvtype});
}

void api::Alltoallw(const void* sendbuf, Counts sendcounts, Counts sdispls, const MPI_Datatype sendtypes[],
                    void* recvbuf, Counts recvcounts, Counts rdispls, const MPI_Datatype recvtypes[], MPI_Comm comm) {
  blocking<describe::alltoall<TypedItems>>(comm, TypedItems{sendbuf, sendcounts, sdispls, sendtypes},
                                           TypedItems{recvbuf, recvcounts, rdispls, recvtypes});
}

void api::Neighbor_allgather(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                             MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm) {
  blocking<describe::neighbour_allgather<Items>>(comm, Items{sendbuf, sendcount, sendtype},
                                                 Items{recvbuf, recvcount, recvtype});
}

void api::Neighbor_allgatherv(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                              Counts recvcounts, Counts displs, MPI_Datatype recvtype, MPI_Comm comm) {
  blocking<describe::neighbour_allgather<VaryingItems>>(comm, Items{sendbuf, sendcount, sendtype},
                                                        VaryingItems{recvbuf, recvcounts, displs, recvtype});
}

void api::Neighbor_alltoall(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                            MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm) {
  blocking<describe::neighbour_alltoall<Items>>(comm, Items{sendbuf, sendcount, sendtype},
                                                Items{recvbuf, recvcount, recvtype});
}

void api::Neighbor_alltoallv(const void* sendbuf, Counts sendcounts, Counts sdispls, MPI_Datatype sendtype,
                             void* recvbuf, Counts recvcounts, Counts rdispls, MPI_Datatype recvtype, MPI_Comm comm) {
  blocking<describe::neighbour_alltoall<VaryingItems>>(comm, VaryingItems{sendbuf, sendcounts, sdispls, sendtype},
                                                       VaryingItems{recvbuf, recvcounts, rdispls, recvtype});
}

void api::Neighbor_alltoallw(const void* sendbuf, Counts sendcounts, const MPI_Aint sdispls[],
                             const MPI_Datatype sendtypes[], void* recvbuf, Counts recvcounts, const MPI_Aint rdispls[],
                             const MPI_Datatype recvtypes[], MPI_Comm comm) {
  blocking<describe::neighbour_alltoall<TypedItems>>(comm, TypedItems{sendbuf, sendcounts, sdispls, sendtypes},
                                                     TypedItems{recvbuf, recvcounts, rdispls, recvtypes});
}

void api::Reduce(const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op, int root,
                 MPI_Comm comm) {
  blocking<describe::reduce>(comm, Reduced{sendbuf, recvbuf, datatype, op}, count, root);
}

void api::Allreduce(const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op,
                    MPI_Comm comm) {
  blocking<describe::allreduce>(comm, Reduced{sendbuf, recvbuf, datatype, op}, count);
}

void api::Reduce_scatter_block(const void* sendbuf, void* recvbuf, MPI_Count recvcount, MPI_Datatype datatype,
                               MPI_Op op, MPI_Comm comm) {
  blocking<describe::reduce_scatter_block>(comm, Reduced{sendbuf, recvbuf, datatype, op}, recvcount);
}

void api::Reduce_scatter(const void* sendbuf, void* recvbuf, Counts recvcounts, MPI_Datatype datatype, MPI_Op op,
                         MPI_Comm comm) {
  blocking<describe::reduce_scatter>(comm, Reduced{sendbuf, recvbuf, datatype, op}, recvcounts);
}

void api::Scan(const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
  blocking<describe::scan>(comm, Reduced{sendbuf, recvbuf, datatype, op}, count);
}

void api::Exscan(const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
  blocking<describe::exclusive_scan>(comm, Reduced{sendbuf, recvbuf, datatype, op}, count);
}

}  // namespace belay::mpi
