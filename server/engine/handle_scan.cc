#include <vector>

#include "server/engine/handlers.h"
#include "server/engine/reply.h"
#include "server/engine/request.h"

namespace tensorreduce {

absl::StatusOr<v1::ScanResponse> HandleScan(const Inputs& inputs, const v1::ScanRequest& request,
                                            Call& call) {
  TR_ASSIGN_OR_RETURN(Input input, inputs.Open(request.input(), "input", call));
  TR_ASSIGN_OR_RETURN(const Scan scan, ReadScan(request));
  TR_ASSIGN_OR_RETURN(const ScanJob job, ScanJob::Create(input.view, scan));
  const Encoding encoding = EncodingOf(request.input(), call);
  const int64_t held = HeldBytes(job.size(), encoding);
  TR_RETURN_IF_ERROR(CheckReply(call, inputs.limits(), held));

  Feed feed = Feed::ForScan(input, job, inputs.backend());
  TR_RETURN_IF_ERROR(call.Reserve(feed.need(call.eager()) +
                                  MemoryNeed{.host = encoding == Encoding::kValues ? held : 0}));
  const Feed::Emit send = [&](int, const absl::Cord& bytes) {
    return call.Send(0, StreamedTensor(job.output_dtype(), input.view.shape()), bytes);
  };
  TR_ASSIGN_OR_RETURN(const std::vector<Fed> fed, feed.Run(call, call.eager() ? send : nullptr));
  return ResponseOf<v1::ScanResponse>(fed[0], encoding, call, inputs.backend());
}

}  // namespace tensorreduce
