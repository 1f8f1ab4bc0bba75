// The layouts that the conformance suite runs on: one table, and seeded random views.

#ifndef TENSORREDUCE_TESTS_GEOMETRIES_H_
#define TENSORREDUCE_TESTS_GEOMETRIES_H_

#include <cstdint>
#include <vector>

#include "tensor/dtype.h"
#include "tests/inputs.h"

namespace tensorreduce::tests {

// The table, in three parts. The planner thinks in bytes, so sizes depend on the dtype.

// Each kernel family once or twice, and split across blocks where a GPU can split it.
std::vector<Geometry> FamilyGeometries(DType dtype);
// The other forms that each family takes.
std::vector<Geometry> VariantGeometries(DType dtype);
// Enough elements that the CPU splits them too.
std::vector<Geometry> LargeGeometries();

// Permuted, reversed, gapped, broadcast and overlapping dims, of rank 1 to 32, with at most about
// `elements` elements.
Geometry RandomGeometry(Random& random, int64_t elements);

// The same storage, seen with `dim` back to front.
Geometry Reversed(Geometry geometry, int dim);
// The same storage, seen with the dims in the opposite order.
Geometry Transposed(Geometry geometry);

}  // namespace tensorreduce::tests

#endif  // TENSORREDUCE_TESTS_GEOMETRIES_H_
