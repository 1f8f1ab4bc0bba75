// Where an RPC may go.

#ifndef TENSORREDUCE_CLIENT_INTERNAL_ROUTE_H_
#define TENSORREDUCE_CLIENT_INTERNAL_ROUTE_H_

#include <stop_token>

namespace tensorreduce::client_internal {

struct Route {
  // A number from 0. Each lane has its own connection to a replica.
  int lane = 0;
  // Cancels the RPC, and any further attempt.
  std::stop_token stop = {};
  // It involves a stored tensor, an accumulator or a server's file, so only one replica will do.
  bool named = false;
};

}  // namespace tensorreduce::client_internal

#endif  // TENSORREDUCE_CLIENT_INTERNAL_ROUTE_H_
