// Names the cause when a file is cut short while it is mapped, and reading its lost pages raises
// SIGBUS.

#ifndef TENSORREDUCE_CLIENT_CLI_TRUNCATION_H_
#define TENSORREDUCE_CLIENT_CLI_TRUNCATION_H_

namespace tensorreduce::cli {

// From now on, a read of a lost page ends the process with a message and EXIT_FAILURE.
void ExitOnLostPages();

}  // namespace tensorreduce::cli

#endif  // TENSORREDUCE_CLIENT_CLI_TRUNCATION_H_
