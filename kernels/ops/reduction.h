// What a caller asks for, apart from the data. The fields mean what their namesakes in
// reduce.proto do. The jobs validate them.

#ifndef TENSORREDUCE_KERNELS_OPS_REDUCTION_H_
#define TENSORREDUCE_KERNELS_OPS_REDUCTION_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/ops/op.h"
#include "tensor/dtype.h"
#include "tensor/view.h"

namespace tensorreduce {

// What the order statistics take.
struct OrderParameters {
  std::vector<double> q;
  bool keep_q_dim = false;
  QuantileMethod method = QuantileMethod::kLinear;
  double fraction = 0;
  int64_t k = 0;
  bool smallest = false;
  int64_t bins = 0;
  std::vector<double> range;
  std::vector<double> edges;
};

struct Reduction {
  Op op = Op::kSum;
  std::vector<int> dims;
  bool keepdim = false;
  std::optional<DType> out_dtype;
  bool skip_nan = false;
  double correction = 0;
  bool last_index = false;
  Function pre = Function::kNone;
  Function post = Function::kNone;
  bool elementwise = false;
  bool wrap = false;
  OrderParameters order;
};

struct Placement {
  Extents origin;
  Extents full_shape;
};

struct Scan {
  Op op = Op::kSum;
  std::optional<int> dim;
  bool reverse = false;
  bool exclusive = false;
  std::optional<DType> out_dtype;
  bool skip_nan = false;
  bool wrap = false;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_REDUCTION_H_
