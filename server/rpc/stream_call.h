// The protocol of the Stream method: a header, buffers in chunks, and the reply in chunks.

#ifndef TENSORREDUCE_SERVER_RPC_STREAM_CALL_H_
#define TENSORREDUCE_SERVER_RPC_STREAM_CALL_H_

#include "absl/status/status.h"
#include "grpcpp/server_context.h"
#include "server/engine/engine.h"
#include "server/monitoring/call_record.h"
#include "server/rpc/duplex.h"

namespace tensorreduce {

// Serves the whole call, all but its closing.
absl::Status ServeStream(const Engine& engine, const grpc::CallbackServerContext& context,
                         Duplex& duplex, CallRecord& record);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_RPC_STREAM_CALL_H_
