// Reads operands of any dtypes, an element at a time, for the folders TR_FOLDERS.

#include "kernels/cuda/operands/fold.cuh"

namespace tensorreduce::cuda {
namespace {

struct AnyReader {
  static constexpr int kWidth = 1;
  static constexpr int kLoads = 4;
  static constexpr int kBlocks = 2;
  using Pack = Loader::Words;

  __device__ __forceinline__ Pack Load(const Offsets& first, const Steps& steps, int i) const {
    const auto load = [&](Role role) {
      return loader.Load(role, first.of[role], int64_t{i} * steps[role]);
    };
    return {load(kWhere), load(kWeights), load(kMinus), 0, load(kInput)};
  }
  __device__ __forceinline__ bool Take(const Pack& pack, int, Misfit* misfit, Taken& taken) const {
    return loader.Take(pack, misfit, taken);
  }

  Loader loader;
};

}  // namespace

template <typename Folders>
cudaError_t LaunchFolders(const OperandLaunch& launch, const Joining& joining) {
  return Folders::Visit(launch.plan, [&](const auto& folder) {
    return StartFold<1>(folder, AnyReader{launch.loader}, launch, joining);
  });
}

template cudaError_t LaunchFolders<TR_FOLDERS>(const OperandLaunch&, const Joining&);

}  // namespace tensorreduce::cuda
