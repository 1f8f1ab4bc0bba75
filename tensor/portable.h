// Macros for code that both the host compiler and nvcc compile.

#ifndef TENSORREDUCE_TENSOR_PORTABLE_H_
#define TENSORREDUCE_TENSOR_PORTABLE_H_

#ifdef __CUDACC__
#define TR_HOST_DEVICE __host__ __device__ __forceinline__
// For rare or bulky work that must not be copied into every unrolled loop.
#define TR_HOST_DEVICE_OUTLINED inline __host__ __device__ __noinline__
#else
#define TR_HOST_DEVICE inline
#define TR_HOST_DEVICE_OUTLINED inline
#endif

#if defined(__CUDA_ARCH__)
#define TR_UNROLL _Pragma("unroll")
#else
#define TR_UNROLL
#endif

#endif  // TENSORREDUCE_TENSOR_PORTABLE_H_
