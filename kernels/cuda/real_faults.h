// Real troubles for the GPU of this process, for tests alone.

#ifndef TENSORREDUCE_KERNELS_CUDA_REAL_FAULTS_H_
#define TENSORREDUCE_KERNELS_CUDA_REAL_FAULTS_H_

namespace tensorreduce::cuda {

// Launches a kernel that writes where it mustn't, which ends the context for good. It doesn't wait,
// so the error is left for others to find.
void LaunchIllegalWrite();

// Launches a kernel that fills the GPU for about two minutes, so that all other kernels hang.
void LaunchHang();

// Allocates until nothing is left.
void TakeAllMemory();
void GiveMemoryBack();

}  // namespace tensorreduce::cuda

#endif  // TENSORREDUCE_KERNELS_CUDA_REAL_FAULTS_H_
