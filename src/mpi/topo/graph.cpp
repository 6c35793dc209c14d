// Graph topologies, which every rank knows whole, and distributed ones, of which each knows its own edges.

#include "mpi/api.h"
#include "mpi/coll/coll.h"
#include "mpi/comm/create.h"
#include "mpi/topo/access.h"

namespace belay::mpi {
namespace {

enum class NoProcess : bool { refused, allowed };

std::vector<int> rank_list(int count, const int* ranks, int size, const char* name,
                           NoProcess no_process = NoProcess::refused) {
  if (count < 0) error(MPI_ERR_ARG, "the length of {} is {}", name, count);
  if (count > 0 && !ranks) null_argument(name);
  for (int i = 0; i < count; ++i)
    if (ranks[i] != MPI_PROC_NULL || no_process == NoProcess::refused) check_topology_rank(ranks[i], size);
  return {ranks, ranks + count};
}

std::vector<int> weight_list(int count, const int* weights) {
  if (weights == MPI_UNWEIGHTED || count == 0) return {};
  if (!weights || weights == MPI_WEIGHTS_EMPTY) error(MPI_ERR_ARG, "there are {} edges but no weights", count);
  for (int i = 0; i < count; ++i)
    if (weights[i] < 0) error(MPI_ERR_ARG, "a weight is {}; it must not be negative", weights[i]);
  return {weights, weights + count};
}

Topology checked_graph(const Comm& comm, int nodes, const int* index, const int* edges) {
  if (nodes < 0 || nodes > comm.size())
    error(MPI_ERR_ARG, "a graph of {} nodes does not fit {} ranks", nodes, comm.size());
  if (nodes > 0 && !index) null_argument("index");
  int edge_count = 0;
  for (int node = 0; node < nodes; edge_count = index[node++])
    if (index[node] < edge_count) error(MPI_ERR_ARG, "the index falls at node {}", node);
  Topology graph{.kind = MPI_GRAPH};
  graph.index.assign(index, index + nodes);
  graph.edges = rank_list(edge_count, edges, nodes, "edges");
  return graph;
}

std::span<const int> graph_neighbours(const Topology& graph, int node) {
  check_topology_rank(node, static_cast<int>(graph.index.size()));
  const int begin = node == 0 ? 0 : graph.index[node - 1];
  return std::span(graph.edges).subspan(begin, graph.index[node] - begin);
}

MPI_Comm publish_distributed_graph(Comm& parent, Topology graph, const Hints& hints) {
  graph.kind = MPI_DIST_GRAPH;
  const Ref<Comm> comm = parent.duplicate();
  comm->set_topology(std::make_shared<const Topology>(std::move(graph)));
  adopt_comm_hints(*comm, hints);
  return publish_child(comm, parent);
}

// An edge as one of its two ends sees it.
struct EdgeEnd {
  int outgoing;
  int neighbour;
  int weight;
};

// Sends each rank its list, and returns what all sent to this one, in their order.
std::vector<EdgeEnd> deliver_edges(Comm& comm, const std::vector<std::vector<EdgeEnd>>& lists) {
  std::vector<std::size_t> sent;
  std::vector<channel::Buffer> out;
  for (const std::vector<EdgeEnd>& list : lists) {
    sent.push_back(list.size());
    out.push_back(channel::Buffer::of(list.data(), list.size() * sizeof(EdgeEnd)));
  }
  std::vector<std::size_t> coming(comm.size());
  coll::alltoall(comm, sent.data(), sizeof(std::size_t), coming.data());

  std::size_t total = 0;
  for (const std::size_t count : coming) total += count;
  std::vector<EdgeEnd> ends(total);
  std::vector<channel::Buffer> in;
  in.reserve(coming.size());
  EdgeEnd* place = ends.data();
  for (const std::size_t count : coming)
    in.push_back(channel::Buffer::of(std::exchange(place, place + count), count * sizeof(EdgeEnd)));
  coll::alltoallv(comm, out, in);
  return ends;
}

}  // namespace

void api::Graph_create(MPI_Comm comm_old, int nnodes, const int index[], const int edges[], int /*reorder*/,
                       MPI_Comm* comm_graph) {
  Comm& parent = intracommunicator(comm_old);
  MPI_Comm& result = required(comm_graph, "comm_graph");
  Topology graph = checked_graph(parent, nnodes, index, edges);
  const Ref<Comm> comm = leading_ranks(parent, nnodes);
  if (comm) {
    const std::span<const int> neighbours = graph_neighbours(graph, comm->rank());
    graph.sources.assign(neighbours.begin(), neighbours.end());
    graph.destinations = graph.sources;
    comm->set_topology(std::make_shared<const Topology>(std::move(graph)));
  }
  result = publish_child(comm, parent);
}

void api::Graph_map(MPI_Comm comm, int nnodes, const int index[], const int edges[], int* newrank) {
  const Comm& parent = intracommunicator(comm);
  checked_graph(parent, nnodes, index, edges);
  required(newrank, "newrank") = parent.rank() < nnodes ? parent.rank() : MPI_UNDEFINED;
}

void api::Graphdims_get(MPI_Comm comm, int* nnodes, int* nedges) {
  const Topology& graph = topology_of(Comm::from(comm), MPI_GRAPH);
  required(nnodes, "nnodes") = static_cast<int>(graph.index.size());
  required(nedges, "nedges") = static_cast<int>(graph.edges.size());
}

void api::Graph_get(MPI_Comm comm, int maxindex, int maxedges, int index[], int edges[]) {
  const Topology& graph = topology_of(Comm::from(comm), MPI_GRAPH);
  return_list(graph.index, maxindex, index, "index");
  return_list(graph.edges, maxedges, edges, "edges");
}

void api::Graph_neighbors_count(MPI_Comm comm, int rank, int* nneighbors) {
  const Topology& graph = topology_of(Comm::from(comm), MPI_GRAPH);
  required(nneighbors, "nneighbors") = static_cast<int>(graph_neighbours(graph, rank).size());
}

void api::Graph_neighbors(MPI_Comm comm, int rank, int maxneighbors, int neighbors[]) {
  return_list(graph_neighbours(topology_of(Comm::from(comm), MPI_GRAPH), rank), maxneighbors, neighbors, "neighbors");
}

void api::Dist_graph_create_adjacent(MPI_Comm comm_old, int indegree, const int sources[], const int sourceweights[],
                                     int outdegree, const int destinations[], const int destweights[], MPI_Info info,
                                     int /*reorder*/, MPI_Comm* comm_dist_graph) {
  Comm& parent = intracommunicator(comm_old);
  MPI_Comm& result = required(comm_dist_graph, "comm_dist_graph");
  Topology graph;
  graph.sources = rank_list(indegree, sources, parent.size(), "sources", NoProcess::allowed);
  graph.destinations = rank_list(outdegree, destinations, parent.size(), "destinations", NoProcess::allowed);
  graph.weighted = sourceweights != MPI_UNWEIGHTED && destweights != MPI_UNWEIGHTED;
  if (graph.weighted) {
    graph.source_weights = weight_list(indegree, sourceweights);
    graph.destination_weights = weight_list(outdegree, destweights);
  }
  result = publish_distributed_graph(parent, std::move(graph), Hints::of(info));
}

void api::Dist_graph_create(MPI_Comm comm_old, int n, const int sources[], const int degrees[],
                            const int destinations[], const int weights[], MPI_Info info, int /*reorder*/,
                            MPI_Comm* comm_dist_graph) {
  Comm& parent = intracommunicator(comm_old);
  MPI_Comm& result = required(comm_dist_graph, "comm_dist_graph");
  const Hints hints = Hints::of(info);
  const std::vector<int> tails = rank_list(n, sources, parent.size(), "sources");
  if (n > 0 && !degrees) null_argument("degrees");
  int edge_count = 0;
  for (int i = 0; i < n; ++i)
    if (degrees[i] < 0 || __builtin_add_overflow(edge_count, degrees[i], &edge_count))
      error(MPI_ERR_ARG, "source {} has the degree {}", tails[i], degrees[i]);
  const std::vector<int> heads = rank_list(edge_count, destinations, parent.size(), "destinations");
  const std::vector<int> given_weights = weight_list(edge_count, weights);

  std::vector<std::vector<EdgeEnd>> lists(parent.size());
  for (int i = 0, edge = 0; i < n; ++i) {
    for (const int end = edge + degrees[i]; edge < end; ++edge) {
      const int weight = given_weights.empty() ? 0 : given_weights[edge];
      lists[tails[i]].push_back({true, heads[edge], weight});
      lists[heads[edge]].push_back({false, tails[i], weight});
    }
  }
  Topology graph;
  graph.weighted = weights != MPI_UNWEIGHTED;
  for (const EdgeEnd& end : deliver_edges(parent, lists)) {
    (end.outgoing ? graph.destinations : graph.sources).push_back(end.neighbour);
    if (graph.weighted) (end.outgoing ? graph.destination_weights : graph.source_weights).push_back(end.weight);
  }
  result = publish_distributed_graph(parent, std::move(graph), hints);
}

void api::Dist_graph_neighbors_count(MPI_Comm comm, int* indegree, int* outdegree, int* weighted) {
  const Topology& graph = topology_of(Comm::from(comm), MPI_DIST_GRAPH);
  required(indegree, "indegree") = static_cast<int>(graph.sources.size());
  required(outdegree, "outdegree") = static_cast<int>(graph.destinations.size());
  required(weighted, "weighted") = graph.weighted;
}

void api::Dist_graph_neighbors(MPI_Comm comm, int maxindegree, int sources[], int sourceweights[], int maxoutdegree,
                               int destinations[], int destweights[]) {
  const Topology& graph = topology_of(Comm::from(comm), MPI_DIST_GRAPH);
  return_list(graph.sources, maxindegree, sources, "sources");
  return_list(graph.destinations, maxoutdegree, destinations, "destinations");
  const auto wanted = [](const int* weights) { return weights != MPI_UNWEIGHTED && weights != MPI_WEIGHTS_EMPTY; };
  if (wanted(sourceweights)) return_list(graph.source_weights, maxindegree, sourceweights, "sourceweights");
  if (wanted(destweights)) return_list(graph.destination_weights, maxoutdegree, destweights, "destweights");
}

}  // namespace belay::mpi
