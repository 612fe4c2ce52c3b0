// The client's side of the control protocol: `RemoteRun` and `run_names`.
#include <sys/socket.h>

#include <algorithm>
#include <filesystem>
#include <headrace/error.hpp>
#include <headrace/remote_run.hpp>
#include <utility>

#include "backend/gpu_arrays.hpp"
#include "base/text.hpp"
#include "control/array_settings.hpp"
#include "control/packed_graph.hpp"
#include "control/protocol.hpp"
#include "graph/graph_access.hpp"

namespace headrace {
namespace {

using namespace detail;

// Null if no run has the name. A run whose backlog of clients is full gives a dead connection.
std::unique_ptr<Descriptor> connect_to(const std::string& name) {
  const sockaddr_un address = address_of_run(name);
  auto connection =
      std::make_unique<Descriptor>(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int result =
      connect(connection->number(), reinterpret_cast<const sockaddr*>(&address), sizeof address);
  return result == 0 || errno == EAGAIN ? std::move(connection) : nullptr;
}

[[noreturn]] void refuse_name(const std::string& name) {
  const std::vector<std::string> names = run_names();
  throw InputError("no run of this user's is named " + name +
                   (names.empty() ? "; give one a `name`" : "; there is " + joined(names, ", ")));
}

std::string send_request(const std::string& name, const Message& request,
                         Duration timeout = std::chrono::seconds(10)) {
  const std::unique_ptr<Descriptor> connection = connect_to(name);
  std::optional<Message> answer;
  if (connection && send_message(*connection, request, timeout)) {
    answer = receive_message(*connection, timeout);
  }
  if (!answer && !connect_to(name)) refuse_name(name);
  if (!answer)
    throw Error("the run " + name + " does not answer; it may be starting, or suspended");
  if (answer->verb == "refused") throw InputError(answer->body);
  if (answer->verb != "ok") throw Error(answer->body);
  return std::move(answer->body);
}

// The run compiles the pipeline before it answers.
std::string send_pipeline(const std::string& name, const char* verb, const Pipeline& pipeline) {
  const Graph& graph = GraphAccess::of(pipeline);
  if (!graph.processes.empty())
    throw InputError(
        "a run cannot be rewired into several processes; start it anew in all of them");
  return send_request(name, {verb, packed(value_of(graph))}, std::chrono::minutes(10));
}

}  // namespace

RemoteRun::RemoteRun(std::string name) : name_(std::move(name)) {
  if (!connect_to(name_)) refuse_name(name_);
}

std::string RemoteRun::counters_json() const { return send_request(name_, {"counters", ""}); }
std::string RemoteRun::description() const { return send_request(name_, {"description", ""}); }

u64 RemoteRun::set(const std::map<std::string, Settings>& settings_by_node) const {
  std::map<std::string, Settings> changes;
  for (const auto& [node, settings] : settings_by_node) changes[node] = on_host(node, settings);
  read_files(changes, run_files_in(unpacked(send_request(name_, {"files", ""}))));
  const Message request{"set", packed_settings(changes)};
  if (request.body.size() > max_message_bytes) {
    throw InputError("these settings are past the limit of " + bytes_text(max_message_bytes) +
                     "; set one array at a time");
  }
  return to_number<u64>(send_request(name_, request)).value_or(0);
}

u64 RemoteRun::rewire(const Pipeline& pipeline) const {
  return to_number<u64>(send_pipeline(name_, "rewire", pipeline)).value_or(0);
}

Rewiring RemoteRun::preview_rewire(const Pipeline& pipeline) const {
  return rewiring_in(unpacked(send_pipeline(name_, "preview", pipeline)));
}

std::vector<std::string> run_names() {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder_of_runs())) {
    const std::string name = entry.path().stem();
    if (entry.path().extension() == run_ending && connect_to(name)) names.push_back(name);
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace headrace
