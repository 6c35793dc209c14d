// The persistent collectives.

#include "mpi/api.h"
#include "mpi/coll/describe.h"

namespace belay::mpi {

using coll::Items;
using coll::persistent;
using coll::TypedItems;
using coll::VaryingItems;
using coll::describe::Reduced;
namespace describe = coll::describe;

void api::Barrier_init(MPI_Comm comm, MPI_Info info, MPI_Request* request) {
  persistent<describe::barrier>(comm, info, request);
}

void api::Bcast_init(void* buffer, MPI_Count count, MPI_Datatype datatype, int root, MPI_Comm comm, MPI_Info info,
                     MPI_Request* request) {
  persistent<describe::broadcast>(comm, info, request, Items{buffer, count, datatype}, root);
}

void api::Gather_init(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                      MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Info info,
                      MPI_Request* request) {
  persistent<describe::gather<Items>>(comm, info, request, Items{sendbuf, sendcount, sendtype},
                                      Items{recvbuf, recvcount, recvtype}, root);
}

void api::Gatherv_init(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                       Counts recvcounts, Counts displs, MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Info info,
                       MPI_Request* request) {
  persistent<describe::gather<VaryingItems>>(comm, info, request, Items{sendbuf, sendcount, sendtype},
                                             VaryingItems{recvbuf, recvcounts, displs, recvtype}, root);
}

void api::Scatter_init(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                       MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Info info,
                       MPI_Request* request) {
  persistent<describe::scatter<Items>>(comm, info, request, Items{sendbuf, sendcount, sendtype},
                                       Items{recvbuf, recvcount, recvtype}, root);
}

void api::Scatterv_init(const void* sendbuf, Counts sendcounts, Counts displs, MPI_Datatype sendtype, void* recvbuf,
                        MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Info info,
                        MPI_Request* request) {
  persistent<describe::scatter<VaryingItems>>(comm, info, request, VaryingItems{sendbuf, sendcounts, displs, sendtype},
                                              Items{recvbuf, recvcount, recvtype}, root);
}

void api::Allgather_init(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                         MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info,
                         MPI_Request* request) {
  persistent<describe::allgather<Items>>(comm, info, request, Items{sendbuf, sendcount, sendtype},
                                         Items{recvbuf, recvcount, recvtype});
}

void api::Allgatherv_init(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                          Counts recvcounts, Counts displs, MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info,
                          MPI_Request* request) {
  persistent<describe::allgather<VaryingItems>>(comm, info, request, Items{sendbuf, sendcount, sendtype},
                                                VaryingItems{recvbuf, recvcounts, displs, recvtype});
}

void api::Alltoall_init(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                        MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info,
                        MPI_Request* request) {
  persistent<describe::alltoall<Items>>(comm, info, request, Items{sendbuf, sendcount, sendtype},
                                        Items{recvbuf, recvcount, recvtype});
}

void api::Alltoallv_init(const void* sendbuf, Counts sendcounts, Counts sdispls, MPI_Datatype sendtype, void* recvbuf,
                         Counts recvcounts, Counts rdispls, MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info,
                         MPI_Request* request) {
  persistent<describe::alltoall<VaryingItems>>(comm, info, request,
                                               VaryingItems{sendbuf, sendcounts, sdispls, sendtype},
                                               VaryingItems{recvbuf, recvcounts, rdispls, recvtype});
}

void api::Alltoallw_init(const void* sendbuf, Counts sendcounts, Counts sdispls, const MPI_Datatype sendtypes[],
                         void* recvbuf, Counts recvcounts, Counts rdispls, const MPI_Datatype recvtypes[],
                         MPI_Comm comm, MPI_Info info, MPI_Request* request) {
  persistent<describe::alltoall<TypedItems>>(comm, info, request, TypedItems{sendbuf, sendcounts, sdispls, sendtypes},
                                             TypedItems{recvbuf, recvcounts, rdispls, recvtypes});
}

void api::Neighbor_allgather_init(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                                  MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info,
                                  MPI_Request* request) {
  persistent<describe::neighbour_allgather<Items>>(comm, info, request, Items{sendbuf, sendcount, sendtype},
                                                   Items{recvbuf, recvcount, recvtype});
}

void api::Neighbor_allgatherv_init(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                                   Counts recvcounts, Counts displs, MPI_Datatype recvtype, MPI_Comm comm,
                                   MPI_Info info, MPI_Request* request) {
  persistent<describe::neighbour_allgather<VaryingItems>>(comm, info, request, Items{sendbuf, sendcount, sendtype},
                                                          VaryingItems{recvbuf, recvcounts, displs, recvtype});
}

void api::Neighbor_alltoall_init(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                                 MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info,
                                 MPI_Request* request) {
  persistent<describe::neighbour_alltoall<Items>>(comm, info, request, Items{sendbuf, sendcount, sendtype},
                                                  Items{recvbuf, recvcount, recvtype});
}

void api::Neighbor_alltoallv_init(const void* sendbuf, Counts sendcounts, Counts sdispls, MPI_Datatype sendtype,
                                  void* recvbuf, Counts recvcounts, Counts rdispls, MPI_Datatype recvtype,
                                  MPI_Comm comm, MPI_Info info, MPI_Request* request) {
  persistent<describe::neighbour_alltoall<VaryingItems>>(comm, info, request,
                                                         VaryingItems{sendbuf, sendcounts, sdispls, sendtype},
                                                         VaryingItems{recvbuf, recvcounts, rdispls, recvtype});
}

void api::Neighbor_alltoallw_init(const void* sendbuf, Counts sendcounts, const MPI_Aint sdispls[],
                                  const MPI_Datatype sendtypes[], void* recvbuf, Counts recvcounts,
                                  const MPI_Aint rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm,
                                  MPI_Info info, MPI_Request* request) {
  persistent<describe::neighbour_alltoall<TypedItems>>(comm, info, request,
                                                       TypedItems{sendbuf, sendcounts, sdispls, sendtypes},
                                                       TypedItems{recvbuf, recvcounts, rdispls, recvtypes});
}

void api::Reduce_init(const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op, int root,
                      MPI_Comm comm, MPI_Info info, MPI_Request* request) {
  persistent<describe::reduce>(comm, info, request, Reduced{sendbuf, recvbuf, datatype, op}, count, root);
}

void api::Allreduce_init(const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op,
                         MPI_Comm comm, MPI_Info info, MPI_Request* request) {
  persistent<describe::allreduce>(comm, info, request, Reduced{sendbuf, recvbuf, datatype, op}, count);
}

void api::Reduce_scatter_block_init(const void* sendbuf, void* recvbuf, MPI_Count recvcount, MPI_Datatype datatype,
                                    MPI_Op op, MPI_Comm comm, MPI_Info info, MPI_Request* request) {
  persistent<describe::reduce_scatter_block>(comm, info, request, Reduced{sendbuf, recvbuf, datatype, op}, recvcount);
}

void api::Reduce_scatter_init(const void* sendbuf, void* recvbuf, Counts recvcounts, MPI_Datatype datatype, MPI_Op op,
                              MPI_Comm comm, MPI_Info info, MPI_Request* request) {
  persistent<describe::reduce_scatter>(comm, info, request, Reduced{sendbuf, recvbuf, datatype, op}, recvcounts);
}

void api::Scan_init(const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op,
                    MPI_Comm comm, MPI_Info info, MPI_Request* request) {
  persistent<describe::scan>(comm, info, request, Reduced{sendbuf, recvbuf, datatype, op}, count);
}

void api::Exscan_init(const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op,
                      MPI_Comm comm, MPI_Info info, MPI_Request* request) {
  persistent<describe::exclusive_scan>(comm, info, request, Reduced{sendbuf, recvbuf, datatype, op}, count);
}

}  // namespace belay::mpi
