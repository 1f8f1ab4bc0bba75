// The calls that create, get, list and delete stored tensors. They block, and are thread-safe.

#ifndef TENSORREDUCE_SERVER_ENGINE_STORED_HANDLERS_H_
#define TENSORREDUCE_SERVER_ENGINE_STORED_HANDLERS_H_

#include "absl/status/statusor.h"
#include "server/engine/call.h"
#include "server/engine/data/input.h"
#include "server/engine/data/tensor_store.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce {

class StoredTensorHandlers {
 public:
  // Both must outlive this.
  StoredTensorHandlers(TensorStore& store, const Inputs& inputs) : store_(store), inputs_(inputs) {}

  absl::StatusOr<v1::StoredTensor> Create(const v1::CreateStoredTensorRequest& request,
                                          Call& call) const;
  absl::StatusOr<v1::StoredTensor> Get(const v1::GetStoredTensorRequest& request, Call& call) const;
  absl::StatusOr<v1::ListStoredTensorsResponse> List(const v1::ListStoredTensorsRequest& request,
                                                     Call& call) const;
  absl::StatusOr<google::protobuf::Empty> Delete(const v1::DeleteStoredTensorRequest& request,
                                                 Call& call) const;

 private:
  TensorStore& store_;
  const Inputs& inputs_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_ENGINE_STORED_HANDLERS_H_
