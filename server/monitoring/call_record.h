// What the log and the metrics know of one call. It holds nothing that a caller wrote: its strings
// are the contract's names, which live as long as the process.
//
//   record.NoteRequest(request);
//   TR_ASSIGN_OR_RETURN(const auto response, engine.Handle(request, call));
//   record.NoteResponse(request, *response, call.waited_seconds());

#ifndef TENSORREDUCE_SERVER_MONITORING_CALL_RECORD_H_
#define TENSORREDUCE_SERVER_MONITORING_CALL_RECORD_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "server/engine/stopwatch.h"

namespace google::protobuf {
class Message;
}  // namespace google::protobuf

namespace tensorreduce {

struct CallRecord {
  using Message = google::protobuf::Message;

  void NoteRequest(const Message& request);
  void NoteResponse(const Message& request, const Message& response, double waited_seconds);

  // For a stream, that of the request in its header, once that has come.
  std::string_view method;
  bool streamed = false;
  // Without it, the notes above cost nothing.
  bool detailed = false;
  Stopwatch arrival;

  // "mixed" for a batch of several.
  std::string_view op = "none";
  int64_t received_bytes = 0;
  int64_t sent_bytes = 0;
  // As in a reply's `execution`.
  std::optional<double> queue_seconds;
  std::optional<double> transfer_seconds;
  std::optional<double> compute_seconds;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_MONITORING_CALL_RECORD_H_
