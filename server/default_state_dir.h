// Where a server keeps its accumulators when it is given no --state-dir.

#ifndef TENSORREDUCE_SERVER_DEFAULT_STATE_DIR_H_
#define TENSORREDUCE_SERVER_DEFAULT_STATE_DIR_H_

#include <string>
#include <string_view>

namespace tensorreduce {

// The folder that holds the default folder of each of this user's servers. Empty with no home.
std::string DefaultStateDirs();
// The one for a value of --listen.
std::string DefaultStateDir(std::string_view listen);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_DEFAULT_STATE_DIR_H_
