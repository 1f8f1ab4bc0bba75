// How gRPC receives, and the bounds on what it holds before the server sees it. docs/server.md adds
// those up.

#ifndef TENSORREDUCE_SERVER_RPC_TRANSPORT_H_
#define TENSORREDUCE_SERVER_RPC_TRANSPORT_H_

namespace grpc {
class ServerBuilder;
}  // namespace grpc

namespace tensorreduce {

struct Limits;

// Each bound lies beyond `limits`, which has its defaults filled in, so that callers meet our own
// refusals first: those name a flag and say when to retry.
void BoundTransport(const Limits& limits, grpc::ServerBuilder& builder);

// What every port has in common: it refuses compression, allows keepalive pings, and is not shared.
void SetProtocolRules(grpc::ServerBuilder& builder);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_RPC_TRANSPORT_H_
