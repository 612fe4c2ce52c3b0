// The server's side of the control protocol.
#include "control/server.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <headrace/error.hpp>
#include <mutex>
#include <optional>
#include <utility>

#include "base/text.hpp"
#include "control/array_settings.hpp"
#include "control/packed_graph.hpp"
#include "control/protocol.hpp"
#include "transport/shm/listener.hpp"

namespace headrace::detail {
namespace {

using namespace std::chrono_literals;

// The time allowed for each of receiving a request, making a change and sending the answer, so that
// a client that stalls keeps no other out.
constexpr Duration step_limit = 2s;

std::string answer_to(const Message& request, const Runner& runner) {
  if (request.verb == "counters") return to_json(runner.counters());
  if (request.verb == "description") return runner.current()->description;
  if (request.verb == "files") return packed(value_of(files_of(runner)));
  if (request.verb != "set") throw Error("knows no request " + in_quotes(request.verb));
  return number_text(runner.set(unpacked_settings(request.body), step_limit));
}

std::string answer_to(const Message& request, Runner& runner, ControlServer::Rewirer rewirer) {
  const Graph graph = graph_in(unpacked(request.body));
  if (request.verb == "preview") return packed(value_of(rewirer.preview(runner, graph)));
  return number_text(rewirer.rewire(runner, graph, 10s));
}

// Sends what `work` returns or throws, unless it returns nothing.
void reply(const Descriptor& client, const std::function<std::optional<std::string>()>& work) {
  Message answer;
  try {
    const std::optional<std::string> body = work();
    if (!body) return;
    answer = {"ok", *body};
  } catch (const InputError& error) {
    answer = {"refused", error.what()};
  } catch (const std::exception& error) {
    answer = {"failed", error.what()};
  }
  send_message(client, answer, step_limit);
}

void serve_request(const std::shared_ptr<const Descriptor>& client,
                   const std::shared_ptr<Runner>& runner, ControlServer::Rewirer rewirer) {
  reply(*client, [&]() -> std::optional<std::string> {
    std::optional<Message> request = receive_message(*client, step_limit);
    // A client that has given up waiting has reported a failure, so its request is not carried out.
    pollfd hang_up{client->number(), 0, 0};
    if (!request || poll(&hang_up, 1, 0) != 0) return std::nullopt;
    if (request->verb != "rewire" && request->verb != "preview")
      return answer_to(*request, *runner);
    const BackgroundThread own(
        "headrace-rewire", [client, runner, rewirer, message = std::move(*request)] {
          reply(*client, [&] { return answer_to(message, *runner, rewirer); });
        });
    return std::nullopt;
  });
}

}  // namespace

// What the server's thread shares with the run's owner.
class ControlServer::SharedState {
 public:
  explicit SharedState(const std::string& name)
      : listener_(std::in_place, "run", "the name " + name, address_of_run(name), SOCK_STREAM) {}

  // Returns after `close`.
  void serve() {
    while (const std::shared_ptr<const Descriptor> client = next_client())
      serve_request(client, runner(), rewirer_);
  }

  std::shared_ptr<Runner> runner() {
    const std::scoped_lock lock(mutex_);
    return runner_;
  }

  void open(std::shared_ptr<Runner> runner, Rewirer rewirer) {
    const std::scoped_lock lock(mutex_);
    rewirer_ = rewirer;
    runner_ = std::move(runner);
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    listener_.reset();
  }

 private:
  // Null after `close`. Until the run has started, it accepts nobody and only keeps the name.
  std::unique_ptr<Descriptor> next_client() {
    for (pollfd request{-1, POLLIN, 0};; poll(&request, 1, 20)) {
      const std::scoped_lock lock(mutex_);
      if (!listener_) return nullptr;
      if (runner_) {
        if (std::unique_ptr<Descriptor> client = listener_->accept()) return client;
      }
      listener_->keep_name();
      if (runner_) request.fd = listener_->number();
    }
  }

  std::mutex mutex_;
  std::optional<Listener> listener_;
  std::shared_ptr<Runner> runner_;
  Rewirer rewirer_{};
};

ControlServer::ControlServer(const std::string& name)
    : shared_(std::make_shared<SharedState>(name)),
      thread_("headrace-name", [shared = shared_] { shared->serve(); }) {}

ControlServer::~ControlServer() {
  release_name();
  if (const std::shared_ptr<Runner> runner = shared_->runner())
    runner->shut_down(default_stop_timeout);
  thread_.join_until(deadline_after(default_stop_timeout));
}

void ControlServer::start(std::shared_ptr<Runner> runner, Rewirer rewirer) {
  shared_->open(std::move(runner), rewirer);
}

void ControlServer::release_name() { shared_->close(); }

}  // namespace headrace::detail
