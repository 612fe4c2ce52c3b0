// The messages between a named run and a `RemoteRun`. Any change needs a new `remote_version`.
//
// The client connects to the stream socket NAME.run, sends one message and shuts its side down. The
// run answers with one. A message is the line "headrace VERSION VERB", then a body.
//
//   Request       Its body                    The answer's body
//   counters                                  JSON
//   description                               text
//   files                                     its `RunFiles`, packed
//   set           a table of tables, packed   the version, in decimal
//   rewire        a graph, packed             the first new record's number, in decimal
//   preview       a graph, packed             a `Rewiring`, packed
//
// The answer's verb is "ok", or else "refused" or "failed" with the error's text as the body.
#pragma once

#include <sys/un.h>

#include <headrace/status.hpp>
#include <headrace/value.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "base/input_file.hpp"
#include "base/packed_settings.hpp"

namespace headrace::detail {

inline constexpr std::string_view remote_version = "2";
inline constexpr std::string_view run_ending = ".run";
// Room for the largest array of float64 that a parameter takes.
inline constexpr u64 max_message_bytes = u64{4} << 30;

struct Message {
  std::string verb;
  std::string body;
};

// The folder is the one that holds the shared-memory sockets, and ends in a slash. Both throw
// `InputError`.
std::string folder_of_runs();
sockaddr_un address_of_run(const std::string& name);

// Both give up once the other side has gone, or has been silent for `timeout`. A message of
// another version, or past the limit, throws `Error`.
bool send_message(const Descriptor& connection, const Message& message, Duration timeout);
std::optional<Message> receive_message(const Descriptor& connection, Duration timeout);
// Empty if the bytes are no message.
std::optional<Message> message_in(std::string_view bytes);

}  // namespace headrace::detail
