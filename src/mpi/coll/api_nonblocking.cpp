// The nonblocking collectives.

#include "mpi/api.h"
#include "mpi/coll/describe.h"

namespace belay::mpi {

using coll::Items;
using coll::nonblocking;
using coll::TypedItems;
using coll::VaryingItems;
using coll::describe::Reduced;
namespace describe = coll::describe;

void api::Ibarrier(MPI_Comm comm, MPI_Request* request) { nonblocking<describe::barrier>(comm, request); }

void api::Ibcast(void* buffer, MPI_Count count, MPI_Datatype datatype, int root, MPI_Comm comm, MPI_Request* request) {
  nonblocking<describe::broadcast>(comm, request, Items{buffer, count, datatype}, root);
}

void api::Igather(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf, MPI_Count recvcount,
                  MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request* request) {
  nonblocking<describe::gather<Items>>(comm, request, Items{sendbuf, sendcount, sendtype},
                                       Items{recvbuf, recvcount, recvtype}, root);
}

void api::Igatherv(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf, Counts recvcounts,
                   Counts displs, MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request* request) {
  nonblocking<describe::gather<VaryingItems>>(comm, request, Items{sendbuf, sendcount, sendtype},
                                              VaryingItems{recvbuf, recvcounts, displs, recvtype}, root);
}

void api::Iscatter(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf, MPI_Count recvcount,
                   MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request* request) {
  nonblocking<describe::scatter<Items>>(comm, request, Items{sendbuf, sendcount, sendtype},
                                        Items{recvbuf, recvcount, recvtype}, root);
}

void api::Iscatterv(const void* sendbuf, Counts sendcounts, Counts displs, MPI_Datatype sendtype, void* recvbuf,
                    MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request* request) {
  nonblocking<describe::scatter<VaryingItems>>(comm, request, VaryingItems{sendbuf, sendcounts, displs, sendtype},
                                               Items{recvbuf, recvcount, recvtype}, root);
}

void api::Iallgather(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                     MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request* request) {
  nonblocking<describe::allgather<Items>>(comm, request, Items{sendbuf, sendcount, sendtype},
                                          Items{recvbuf, recvcount, recvtype});
}

void api::Iallgatherv(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf, Counts recvcounts,
                      Counts displs, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request* request) {
  nonblocking<describe::allgather<VaryingItems>>(comm, request, Items{sendbuf, sendcount, sendtype},
                                                 VaryingItems{recvbuf, recvcounts, displs, recvtype});
}

void api::Ialltoall(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf, MPI_Count recvcount,
                    MPI_Datatype recvtype, MPI_Comm comm, MPI_Request* request) {
  nonblocking<describe::alltoall<Items>>(comm, request, Items{sendbuf, sendcount, sendtype},
                                         Items{recvbuf, recvcount, recvtype});
}

void api::Ialltoallv(const void* sendbuf, Counts sendcounts, Counts sdispls, MPI_Datatype sendtype, void* recvbuf,
                     Counts recvcounts, Counts rdispls, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request* request) {
  nonblocking<describe::alltoall<VaryingItems>>(comm, request, VaryingItems{sendbuf, sendcounts, sdispls, sendtype},
                                                VaryingItems{recvbuf, recvcounts, rdispls, recvtype});
}

void api::Ialltoallw(const void* sendbuf, Counts sendcounts, Counts sdispls, const MPI_Datatype sendtypes[],
                     void* recvbuf, Counts recvcounts, Counts rdispls, const MPI_Datatype recvtypes[], MPI_Comm comm,
                     MPI_Request* request) {
  nonblocking<describe::alltoall<TypedItems>>(comm, request, TypedItems{sendbuf, sendcounts, sdispls, sendtypes},
                                              TypedItems{recvbuf, recvcounts, rdispls, recvtypes});
}

void api::Ineighbor_allgather(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                              MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request* request) {
  nonblocking<describe::neighbour_allgather<Items>>(comm, request, Items{sendbuf, sendcount, sendtype},
                                                    Items{recvbuf, recvcount, recvtype});
}

void api::Ineighbor_allgatherv(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                               Counts recvcounts, Counts displs, MPI_Datatype recvtype, MPI_Comm comm,
                               MPI_Request* request) {
  nonblocking<describe::neighbour_allgather<VaryingItems>>(comm, request, Items{sendbuf, sendcount, sendtype},
                                                           VaryingItems{recvbuf, recvcounts, displs, recvtype});
}

void api::Ineighbor_alltoall(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                             MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request* request) {
  nonblocking<describe::neighbour_alltoall<Items>>(comm, request, Items{sendbuf, sendcount, sendtype},
                                                   Items{recvbuf, recvcount, recvtype});
}

void api::Ineighbor_alltoallv(const void* sendbuf, Counts sendcounts, Counts sdispls, MPI_Datatype sendtype,
                              void* recvbuf, Counts recvcounts, Counts rdispls, MPI_Datatype recvtype, MPI_Comm comm,
                              MPI_Request* request) {
  nonblocking<describe::neighbour_alltoall<VaryingItems>>(comm, request,
                                                          VaryingItems{sendbuf, sendcounts, sdispls, sendtype},
                                                          VaryingItems{recvbuf, recvcounts, rdispls, recvtype});
}

void api::Ineighbor_alltoallw(const void* sendbuf, Counts sendcounts, const MPI_Aint sdispls[],
                              const MPI_Datatype sendtypes[], void* recvbuf, Counts recvcounts,
                              const MPI_Aint rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm,
                              MPI_Request* request) {
  nonblocking<describe::neighbour_alltoall<TypedItems>>(comm, request,
                                                        TypedItems{sendbuf, sendcounts, sdispls, sendtypes},
                                                        TypedItems{recvbuf, recvcounts, rdispls, recvtypes});
}

void api::Ireduce(const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op, int root,
                  MPI_Comm comm, MPI_Request* request) {
  nonblocking<describe::reduce>(comm, request, Reduced{sendbuf, recvbuf, datatype, op}, count, root);
}

void api::Iallreduce(const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op,
                     MPI_Comm comm, MPI_Request* request) {
  nonblocking<describe::allreduce>(comm, request, Reduced{sendbuf, recvbuf, datatype, op}, count);
}

void api::Ireduce_scatter_block(const void* sendbuf, void* recvbuf, MPI_Count recvcount, MPI_Datatype datatype,
                                MPI_Op op, MPI_Comm comm, MPI_Request* request) {
  nonblocking<describe::reduce_scatter_block>(comm, request, Reduced{sendbuf, recvbuf, datatype, op}, recvcount);
}

void api::Ireduce_scatter(const void* sendbuf, void* recvbuf, Counts recvcounts, MPI_Datatype datatype, MPI_Op op,
                          MPI_Comm comm, MPI_Request* request) {
  nonblocking<describe::reduce_scatter>(comm, request, Reduced{sendbuf, recvbuf, datatype, op}, recvcounts);
}

void api::Iscan(const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm,
                MPI_Request* request) {
  nonblocking<describe::scan>(comm, request, Reduced{sendbuf, recvbuf, datatype, op}, count);
}

void api::Iexscan(const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm,
                  MPI_Request* request) {
  nonblocking<describe::exclusive_scan>(comm, request, Reduced{sendbuf, recvbuf, datatype, op}, count);
}

}  // namespace belay::mpi
