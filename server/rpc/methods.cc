// Ties each generated method of ReduceService, in its raw form, to the Service.

#include <memory>

#include "server/rpc/service.h"
#include "tensorreduce/v1/reduce.grpc.pb.h"

#define TR_FOR_EACH_UNARY_METHOD(X) \
  X(Reduce)                         \
  X(Scan)                           \
  X(Merge)                          \
  X(BatchReduce)                    \
  X(GetServerInfo)                  \
  X(GetFileInfo)                    \
  X(CreateStoredTensor)             \
  X(GetStoredTensor)                \
  X(ListStoredTensors)              \
  X(DeleteStoredTensor)             \
  X(CreateAccumulator)              \
  X(GetAccumulator)                 \
  X(ListAccumulators)               \
  X(DeleteAccumulator)              \
  X(Contribute)                     \
  X(ResetAccumulator)

namespace tensorreduce {
namespace {

using grpc::ByteBuffer;

// The generated service with each of these methods in its raw form.
template <template <typename> class... Raw>
struct WithAll : v1::ReduceService::Service {};
template <template <typename> class First, template <typename> class... Rest>
struct WithAll<First, Rest...> : First<WithAll<Rest...>> {};

#define TR_X(Name) v1::ReduceService::WithRawCallbackMethod_##Name,
using RawService =
    WithAll<TR_FOR_EACH_UNARY_METHOD(TR_X) v1::ReduceService::WithRawCallbackMethod_Stream>;
#undef TR_X

}  // namespace

class Service::Methods final : public RawService {
 public:
  explicit Methods(tensorreduce::Service& service) : service_(service) {}

#define TR_X(Name)                                                            \
  grpc::ServerUnaryReactor* Name(Context* context, const ByteBuffer* request, \
                                 ByteBuffer* response) override {             \
    static const Method& method = *Descriptor().FindMethodByName(#Name);      \
    return service_.StartUnary(method, *context, *request, *response);        \
  }
  TR_FOR_EACH_UNARY_METHOD(TR_X)
#undef TR_X

  grpc::ServerBidiReactor<ByteBuffer, ByteBuffer>* Stream(Context* context) override {
    static const Method& method = *Descriptor().FindMethodByName("Stream");
    return service_.StartStream(method, *context);
  }

 private:
  tensorreduce::Service& service_;
};

std::unique_ptr<grpc::Service> Service::MakeMethods() { return std::make_unique<Methods>(*this); }

}  // namespace tensorreduce
