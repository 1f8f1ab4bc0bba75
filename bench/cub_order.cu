// CUB's histogram and top-k of flat float32, for bench/order.py to load. Each gives a cudaError_t.
// Neither is exact as ours are: edges are rounded to float32, and the top k come in any order.

#include <cuda/__execution/determinism.h>
#include <cuda/__execution/output_ordering.h>
#include <cuda/__execution/require.h>

#include <cub/device/device_histogram.cuh>
#include <cub/device/device_topk.cuh>
#include <cuda/iterator>

extern "C" int Histogram(void* scratch, size_t bytes, const float* input, int count, int* counts,
                         int bins, int bound) {
  return cub::DeviceHistogram::HistogramEven(scratch, bytes, input, counts, bins + 1,
                                             static_cast<float>(-bound), static_cast<float>(bound),
                                             count);
}

extern "C" int TopK(void* scratch, size_t bytes, const float* input, int count, float* values,
                    int* indices, int k) {
  const cuda::std::execution::env environment{cuda::execution::require(
      cuda::execution::determinism::not_guaranteed, cuda::execution::output_ordering::unsorted)};
  return cub::DeviceTopK::MaxPairs(scratch, bytes, input, values, cuda::counting_iterator<int>(0),
                                   indices, count, k, environment);
}
