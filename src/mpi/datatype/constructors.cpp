// The calls that make and free derived datatypes. They check their arguments and write them down; recipe.cpp gives
// them meaning.
#include <string_view>

#include "mpi/api.h"
#include "mpi/core/gate.h"
#include "mpi/datatype/datatype.h"
#include "mpi/datatype/recipe.h"

namespace belay::mpi {
namespace {

using Sort = Recipe::Sort;

class Construction {
 public:
  explicit Construction(int combiner) : recipe_(std::make_shared<Recipe>(combiner)) {
    // One function serves both forms of a call, but they are decoded differently.
    recipe_->large = std::string_view(gate.call()).ends_with("_c");
  }

  Construction& add(Sort sort, std::int64_t value) {
    recipe_->add(sort, value);
    return *this;
  }
  Construction& add(Sort sort, Counts values, MPI_Count length, const char* name) {
    recipe_->add(sort, values, length, name);
    return *this;
  }
  Construction& count(MPI_Count value) { return add(Sort::count, checked_count(value)); }
  Construction& block_length(MPI_Count value) { return block_lengths(&value, 1); }
  Construction& block_lengths(Counts values, MPI_Count length) {
    add(Sort::count, values, length, "array_of_blocklengths");
    for (MPI_Count i = 0; i < length; ++i) {
      if (values[i] < 0) error(MPI_ERR_ARG, "a block length is {}; it must not be negative", values[i]);
    }
    return *this;
  }
  Construction& displacements(Sort sort, Counts values, MPI_Count length) {
    return add(sort, values, length, "array_of_displacements");
  }
  Construction& order(int value) {
    if (value != MPI_ORDER_C && value != MPI_ORDER_FORTRAN) {
      error(MPI_ERR_ARG, "the order is {}; it must be MPI_ORDER_C or MPI_ORDER_FORTRAN", value);
    }
    return add(Sort::integer, value);
  }
  Construction& of(MPI_Datatype type) {
    recipe_->types.emplace_back(Datatype::from(type));
    return *this;
  }

  void publish(MPI_Datatype* newtype) {
    MPI_Datatype& handle = required(newtype, "newtype");
    handle = make<Datatype>(follow_recipe(std::move(recipe_)))->publish();
  }

 private:
  std::shared_ptr<Recipe> recipe_;
};

void check_dimension_count(int dimensions) {
  if (dimensions < 1) error(MPI_ERR_ARG, "ndims is {}; it must be at least 1", dimensions);
}

void check_distribution(int dimension, MPI_Count size, int distribution, int block, int processes) {
  if (size < 0) error(MPI_ERR_ARG, "dimension {} has size {}; it must not be negative", dimension, size);
  if (processes < 1) error(MPI_ERR_ARG, "dimension {} has {} processes; it needs at least 1", dimension, processes);
  if (distribution == MPI_DISTRIBUTE_NONE) return;
  if (distribution != MPI_DISTRIBUTE_BLOCK && distribution != MPI_DISTRIBUTE_CYCLIC) {
    error(MPI_ERR_ARG, "the distribution of dimension {} is {}, which is no MPI_DISTRIBUTE_ constant", dimension,
          distribution);
  }
  if (block == MPI_DISTRIBUTE_DFLT_DARG) return;
  if (block == kLiteralDefaultDarg) block = MPI_DISTRIBUTE_DFLT_DARG;
  if (block < 1) error(MPI_ERR_ARG, "dimension {} has blocks of {}; they must be at least 1", dimension, block);
  if (distribution == MPI_DISTRIBUTE_BLOCK && MPI_Count{block} * processes < size) {
    error(MPI_ERR_ARG, "{} blocks of {} do not cover the {} items of dimension {}", processes, block, size, dimension);
  }
}

}  // namespace

void api::Type_contiguous(MPI_Count count, MPI_Datatype oldtype, MPI_Datatype* newtype) {
  Construction(MPI_COMBINER_CONTIGUOUS).count(count).of(oldtype).publish(newtype);
}

void api::Type_vector(MPI_Count count, MPI_Count blocklength, MPI_Count stride, MPI_Datatype oldtype,
                      MPI_Datatype* newtype) {
  Construction call(MPI_COMBINER_VECTOR);
  call.count(count).block_length(blocklength).add(Sort::count, stride).of(oldtype).publish(newtype);
}

void api::Type_create_hvector(MPI_Count count, MPI_Count blocklength, MPI_Count stride, MPI_Datatype oldtype,
                              MPI_Datatype* newtype) {
  Construction call(MPI_COMBINER_HVECTOR);
  call.count(count).block_length(blocklength).add(Sort::address, stride).of(oldtype).publish(newtype);
}

void api::Type_indexed(MPI_Count count, Counts blocklengths, Counts displacements, MPI_Datatype oldtype,
                       MPI_Datatype* newtype) {
  Construction call(MPI_COMBINER_INDEXED);
  call.count(count).block_lengths(blocklengths, count).displacements(Sort::count, displacements, count);
  call.of(oldtype).publish(newtype);
}

void api::Type_create_hindexed(MPI_Count count, Counts blocklengths, Counts displacements, MPI_Datatype oldtype,
                               MPI_Datatype* newtype) {
  Construction call(MPI_COMBINER_HINDEXED);
  call.count(count).block_lengths(blocklengths, count).displacements(Sort::address, displacements, count);
  call.of(oldtype).publish(newtype);
}

void api::Type_create_indexed_block(MPI_Count count, MPI_Count blocklength, Counts displacements, MPI_Datatype oldtype,
                                    MPI_Datatype* newtype) {
  Construction call(MPI_COMBINER_INDEXED_BLOCK);
  call.count(count).block_length(blocklength).displacements(Sort::count, displacements, count);
  call.of(oldtype).publish(newtype);
}

void api::Type_create_hindexed_block(MPI_Count count, MPI_Count blocklength, Counts displacements, MPI_Datatype oldtype,
                                     MPI_Datatype* newtype) {
  Construction call(MPI_COMBINER_HINDEXED_BLOCK);
  call.count(count).block_length(blocklength).displacements(Sort::address, displacements, count);
  call.of(oldtype).publish(newtype);
}

void api::Type_create_struct(MPI_Count count, Counts blocklengths, Counts displacements, const MPI_Datatype types[],
                             MPI_Datatype* newtype) {
  Construction call(MPI_COMBINER_STRUCT);
  call.count(count).block_lengths(blocklengths, count).displacements(Sort::address, displacements, count);
  if (count > 0 && !types) null_argument("array_of_types");
  for (MPI_Count i = 0; i < count; ++i) call.of(types[i]);
  call.publish(newtype);
}

void api::Type_create_resized(MPI_Datatype oldtype, MPI_Count lb, MPI_Count extent, MPI_Datatype* newtype) {
  Construction(MPI_COMBINER_RESIZED).add(Sort::address, lb).add(Sort::address, extent).of(oldtype).publish(newtype);
}

void api::Type_create_subarray(int ndims, Counts sizes, Counts subsizes, Counts starts, int order, MPI_Datatype oldtype,
                               MPI_Datatype* newtype) {
  check_dimension_count(ndims);
  Construction call(MPI_COMBINER_SUBARRAY);
  call.add(Sort::integer, ndims).add(Sort::count, sizes, ndims, "array_of_sizes");
  call.add(Sort::count, subsizes, ndims, "array_of_subsizes").add(Sort::count, starts, ndims, "array_of_starts");
  // The standard wants at least one item in each dimension, but programs give an idle rank none, at any start.
  for (int i = 0; i < ndims; ++i) {
    if (sizes[i] < 0 || subsizes[i] < 0 || starts[i] < 0 || (subsizes[i] > 0 && starts[i] > sizes[i] - subsizes[i])) {
      error(MPI_ERR_ARG, "{} items from index {} do not lie within the {} of dimension {}", subsizes[i], starts[i],
            sizes[i], i);
    }
  }
  call.order(order).of(oldtype).publish(newtype);
}

void api::Type_create_darray(int size, int rank, int ndims, Counts gsizes, const int distribs[], const int dargs[],
                             const int psizes[], int order, MPI_Datatype oldtype, MPI_Datatype* newtype) {
  check_dimension_count(ndims);
  if (rank < 0 || rank >= size) error(MPI_ERR_ARG, "rank {} is not one of {} processes", rank, size);
  Construction call(MPI_COMBINER_DARRAY);
  call.add(Sort::integer, size).add(Sort::integer, rank).add(Sort::integer, ndims);
  call.add(Sort::count, gsizes, ndims, "array_of_gsizes").add(Sort::integer, distribs, ndims, "array_of_distribs");
  call.add(Sort::integer, dargs, ndims, "array_of_dargs").add(Sort::integer, psizes, ndims, "array_of_psizes");
  std::int64_t grid = 1;
  for (int i = 0; i < ndims; ++i) {
    check_distribution(i, gsizes[i], distribs[i], dargs[i], psizes[i]);
    grid = checked_product(grid, psizes[i]);
  }
  if (grid != size) error(MPI_ERR_ARG, "array_of_psizes makes a grid of {} processes, but size is {}", grid, size);
  call.order(order).of(oldtype).publish(newtype);
}

void api::Type_dup(MPI_Datatype oldtype, MPI_Datatype* newtype) {
  const Ref<Datatype> original = Datatype::from(oldtype);
  Construction(MPI_COMBINER_DUP).of(oldtype).publish(newtype);
  const Ref<Datatype> twin = Datatype::from(*newtype);
  if (original->is_committed()) twin->commit();
  try {
    original->attributes.copy_to(oldtype, twin->attributes, *newtype);
  } catch (...) {
    twin->withdraw();
    *newtype = MPI_DATATYPE_NULL;
    throw;
  }
}

void api::Type_commit(MPI_Datatype* datatype) { Datatype::from(required(datatype, "datatype")).commit(); }

void api::Type_free(MPI_Datatype* datatype) {
  const Ref<Datatype> type = Datatype::from(required(datatype, "datatype"));
  if (type->predefined() || type->elementary()) error(MPI_ERR_TYPE, "a predefined datatype cannot be freed");
  type->attributes.clear(*datatype);
  type->withdraw();
  *datatype = MPI_DATATYPE_NULL;
}

}  // namespace belay::mpi
