// reducectl, from its arguments to its exit status.

#ifndef TENSORREDUCE_CLIENT_CLI_RUN_H_
#define TENSORREDUCE_CLIENT_CLI_RUN_H_

#include <string>
#include <vector>

#include "client/cli/session.h"

namespace tensorreduce::cli {

// `arguments` leaves out the program's name.
// `lender`, if there is one, is that of the embedded server.
int Run(std::vector<std::string> arguments, const Streams& streams, const Embedder& embed,
        Lender* lender = nullptr);

}  // namespace tensorreduce::cli

#endif  // TENSORREDUCE_CLIENT_CLI_RUN_H_
