#include "control/server.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <headrace/error.hpp>
#include <mutex>
#include <optional>
#include <utility>

#include "base/text.hpp"
#include "control/array_settings.hpp"
#include "control/protocol.hpp"
#include "transport/shm/listener.hpp"

namespace headrace::detail {
namespace {

using namespace std::chrono_literals;

// For each of a request, a change and an answer, so that a caller that stalls keeps no other out.
constexpr Duration step_limit = 2s;

std::string answer_to(const Message& request, const Runner& runner) {
  if (request.word == "counters") return to_json(runner.counters());
  if (request.word == "description") return runner.description();
  if (request.word == "files") return packed(value_of(files_of(runner)));
  if (request.word != "set") throw Error("knows no request " + in_quotes(request.word));
  return number_text(runner.set(unpacked_settings(request.body), step_limit));
}

void hear(const Descriptor& caller, const Runner& runner) {
  Message answer;
  try {
    const std::optional<Message> request = receive_message(caller, step_limit);
    // One that has given up waiting has been told that nothing was changed.
    pollfd hang_up{caller.number(), 0, 0};
    if (!request || poll(&hang_up, 1, 0) != 0) return;
    answer = {"ok", answer_to(*request, runner)};
  } catch (const InputError& error) {
    answer = {"refused", error.what()};
  } catch (const std::exception& error) {
    answer = {"failed", error.what()};
  }
  send_message(caller, answer, step_limit);
}

}  // namespace

// What the thread shares with the run's owner.
class ControlServer::Desk {
 public:
  explicit Desk(const std::string& name)
      : listener_(std::in_place, "run", "the name " + name, address_of_run(name), SOCK_STREAM) {}

  // Until the desk is closed.
  void serve() {
    while (const std::unique_ptr<Descriptor> caller = next_caller()) hear(*caller, *runner());
  }

  std::shared_ptr<Runner> runner() {
    const std::scoped_lock lock(mutex_);
    return runner_;
  }

  void open(std::shared_ptr<Runner> runner) {
    const std::scoped_lock lock(mutex_);
    runner_ = std::move(runner);
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    listener_.reset();
  }

 private:
  // Null once the desk is closed. Until the run has started, it only keeps the name.
  std::unique_ptr<Descriptor> next_caller() {
    for (pollfd request{-1, POLLIN, 0};; poll(&request, 1, 20)) {
      const std::scoped_lock lock(mutex_);
      if (!listener_) return nullptr;
      if (runner_) {
        if (std::unique_ptr<Descriptor> caller = listener_->accept()) return caller;
      }
      listener_->keep_name();
      if (runner_) request.fd = listener_->number();
    }
  }

  std::mutex mutex_;
  std::optional<Listener> listener_;
  std::shared_ptr<Runner> runner_;
};

ControlServer::ControlServer(const std::string& name)
    : desk_(std::make_shared<Desk>(name)),
      thread_("headrace-name", [desk = desk_] { desk->serve(); }) {}

ControlServer::~ControlServer() {
  leave();
  if (const std::shared_ptr<Runner> runner = desk_->runner())
    runner->shut_down(default_stop_timeout);
  thread_.join_until(deadline_after(default_stop_timeout));
}

void ControlServer::attend(std::shared_ptr<Runner> runner) { desk_->open(std::move(runner)); }

void ControlServer::leave() { desk_->close(); }

}  // namespace headrace::detail
