// How much memory this process may use, and how much it does.

#ifndef TENSORREDUCE_SERVER_ENGINE_HOST_MEMORY_H_
#define TENSORREDUCE_SERVER_ENGINE_HOST_MEMORY_H_

#include <cstdint>

namespace tensorreduce {

// The machine's memory, or the limit of the process's control group if that is lower.
int64_t HostMemoryBytes();

int64_t ResidentBytes();

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_ENGINE_HOST_MEMORY_H_
