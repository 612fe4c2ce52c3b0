#include "remote/attendant.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <headrace/error.hpp>
#include <mutex>
#include <utility>

#include "io/shm/listener.hpp"
#include "plan/text.hpp"
#include "remote/protocol.hpp"

namespace headrace::detail {
namespace {

using namespace std::chrono_literals;

// For each of a request, a change and an answer, so that a caller that stalls keeps no other out.
constexpr Duration step_limit = 2s;

std::string answer_to(const Message& request, const Runner& runner) {
  if (request.word == "counters") return to_json(runner.counters());
  if (request.word == "description") return runner.description();
  if (request.word != "set") throw Error("knows no request " + in_quotes(request.word));
  return number_text(runner.set(unpacked_settings(request.body), step_limit));
}

void hear(const Descriptor& caller, const Runner& runner) {
  Message answer;
  try {
    const std::optional<Message> request = receive_message(caller, deadline_after(step_limit));
    // One that has given up waiting has been told that nothing was changed.
    pollfd hang_up{caller.number(), 0, 0};
    if (!request || poll(&hang_up, 1, 0) != 0) return;
    answer = {"ok", answer_to(*request, runner)};
  } catch (const InputError& error) {
    answer = {"refused", error.what()};
  } catch (const std::exception& error) {
    answer = {"failed", error.what()};
  }
  send_message(caller, answer, deadline_after(step_limit));
}

}  // namespace

// What the thread shares with the run's owner.
class Attendant::Desk {
 public:
  explicit Desk(const std::string& name)
      : listener_(std::in_place, "run", "the name " + name, address_of_run(name), SOCK_STREAM) {}

  // Null once the desk is closed.
  std::unique_ptr<Descriptor> next_caller() {
    for (pollfd request{-1, POLLIN, 0};; poll(&request, 1, 20)) {
      const std::scoped_lock lock(mutex_);
      if (!listener_) return nullptr;
      if (std::unique_ptr<Descriptor> caller = listener_->accept()) return caller;
      request.fd = listener_->number();
    }
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    listener_.reset();
  }

 private:
  std::mutex mutex_;
  std::optional<Listener> listener_;
};

Attendant::Attendant(const std::string& name) : desk_(std::make_shared<Desk>(name)) {}

Attendant::~Attendant() {
  leave();
  if (runner_) runner_->shut_down(default_stop_timeout);
  if (thread_) thread_->join_until(deadline_after(default_stop_timeout));
}

void Attendant::attend(std::shared_ptr<Runner> runner) {
  runner_ = std::move(runner);
  thread_.emplace("headrace-name", [desk = desk_, runner = runner_] {
    while (const std::unique_ptr<Descriptor> caller = desk->next_caller()) hear(*caller, *runner);
  });
}

void Attendant::leave() { desk_->close(); }

}  // namespace headrace::detail
