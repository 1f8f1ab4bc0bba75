#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/tabulate_output_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>

#include "bench/cub_calls.h"

namespace tensorreduce::bench {
namespace {

struct RowStart {
  int length;

  __host__ __device__ int operator()(int row) const { return row * length; }
};

// Computed, so that CUB isn't charged for reading an array of offsets.
auto RowStarts(const CubRows& rows) {
  return thrust::make_transform_iterator(thrust::counting_iterator<int>(0), RowStart{rows.length});
}

template <typename Out>
struct Add {
  template <typename A, typename B>
  __host__ __device__ Out operator()(A a, B b) const {
    return static_cast<Out>(a) + static_cast<Out>(b);
  }
};

template <typename In, typename Out>
cudaError_t Sum(void* scratch, size_t& bytes, const CubRows& rows) {
  const auto* in = static_cast<const In*>(rows.input);
  auto* out = static_cast<Out*>(rows.output);
  if (rows.count == 1) {
    return cub::DeviceReduce::Reduce(scratch, bytes, in, out, rows.length, Add<Out>{}, Out{});
  }
  return cub::DeviceSegmentedReduce::Reduce(scratch, bytes, in, out, rows.count, RowStarts(rows),
                                            RowStarts(rows) + 1, Add<Out>{}, Out{});
}

template <typename T>
cudaError_t Min(void* scratch, size_t& bytes, const CubRows& rows) {
  const auto* in = static_cast<const T*>(rows.input);
  auto* out = static_cast<T*>(rows.output);
  if (rows.count == 1) return cub::DeviceReduce::Min(scratch, bytes, in, out, rows.length);
  return cub::DeviceSegmentedReduce::Min(scratch, bytes, in, out, rows.count, RowStarts(rows),
                                         RowStarts(rows) + 1);
}

template <typename T>
cudaError_t Max(void* scratch, size_t& bytes, const CubRows& rows) {
  const auto* in = static_cast<const T*>(rows.input);
  auto* out = static_cast<T*>(rows.output);
  if (rows.count == 1) return cub::DeviceReduce::Max(scratch, bytes, in, out, rows.length);
  return cub::DeviceSegmentedReduce::Max(scratch, bytes, in, out, rows.count, RowStarts(rows),
                                         RowStarts(rows) + 1);
}

struct Discard {
  template <typename T>
  __host__ __device__ void operator()(ptrdiff_t /*row*/, const T& /*value*/) const {}
};

struct StoreIndex {
  int64_t* indices;

  template <typename Pair>
  __host__ __device__ void operator()(ptrdiff_t row, const Pair& best) const {
    indices[row] = best.key;
  }
};

template <typename T>
cudaError_t ArgMax(void* scratch, size_t& bytes, const CubRows& rows) {
  const auto* in = static_cast<const T*>(rows.input);
  auto* out = static_cast<int64_t*>(rows.output);
  if (rows.count == 1) {
    return cub::DeviceReduce::ArgMax(
        scratch, bytes, in, thrust::make_tabulate_output_iterator(Discard{}), out, rows.length);
  }
  return cub::DeviceSegmentedReduce::ArgMax(scratch, bytes, in,
                                            thrust::make_tabulate_output_iterator(StoreIndex{out}),
                                            rows.count, RowStarts(rows), RowStarts(rows) + 1);
}

cudaError_t CumSum(void* scratch, size_t& bytes, const CubRows& rows) {
  return cub::DeviceScan::InclusiveSum(scratch, bytes, static_cast<const float*>(rows.input),
                                       static_cast<float*>(rows.output), rows.length);
}

struct Entry {
  Op op;
  bool scan;
  DType dtype;
  CubAlgorithm algorithm;
};

constexpr Entry kEntries[] = {
    {Op::kSum, false, DType::kFloat32, {Sum<float, float>, DType::kFloat32}},
    {Op::kSum, false, DType::kFloat16, {Sum<__half, float>, DType::kFloat32}},
    {Op::kSum, false, DType::kBFloat16, {Sum<__nv_bfloat16, float>, DType::kFloat32}},
    {Op::kSum, false, DType::kInt8, {Sum<int8_t, int64_t>, DType::kInt64}},
    {Op::kMin, false, DType::kFloat32, {Min<float>, DType::kFloat32}},
    {Op::kMax, false, DType::kFloat32, {Max<float>, DType::kFloat32}},
    {Op::kMax, false, DType::kFloat16, {Max<__half>, DType::kFloat16}},
    {Op::kArgMax, false, DType::kFloat32, {ArgMax<float>, DType::kInt64}},
    {Op::kArgMax, false, DType::kFloat16, {ArgMax<__half>, DType::kInt64}},
    {Op::kSum, true, DType::kFloat32, {CumSum, DType::kFloat32}},
};

}  // namespace

std::optional<CubAlgorithm> FindCubAlgorithm(Op op, bool scan, DType dtype) {
  for (const Entry& entry : kEntries) {
    if (entry.op == op && entry.scan == scan && entry.dtype == dtype) return entry.algorithm;
  }
  return std::nullopt;
}

}  // namespace tensorreduce::bench
