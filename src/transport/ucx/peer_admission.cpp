// Drives the handshakes over non-blocking TCP sockets.
#include "transport/ucx/peer_admission.hpp"

#include <poll.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "transport/ucx/wire.hpp"

namespace headrace::detail::net {
namespace {

using namespace std::chrono_literals;

constexpr Duration call_interval = 20ms;
constexpr Duration answer_time = 2s;
// Past this many callers without a proof, the oldest is dropped. A real peer connects again.
constexpr i64 max_unproven = 128;
constexpr u32 callers_at_a_time = 16;
constexpr u64 max_reasons = 4;
constexpr int socket_flags = SOCK_CLOEXEC | SOCK_NONBLOCK;

int stream_socket() { return socket(AF_INET, SOCK_STREAM | socket_flags, 0); }
bool would_block() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

PeerAdmission::PeerAdmission(const Address& own, std::string card)
    : card_(std::move(card)), listener_(stream_socket()) {
  // Lets a run be started again at once on the same port.
  const int on = 1;
  setsockopt(listener_.number(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (bind(listener_.number(), own.get(), own.size()) == 0 &&
      listen(listener_.number(), SOMAXCONN) == 0) {
    return;
  }
  own.refuse(errno == EADDRINUSE ? "is in use; end the program that has it, or give another port"
                                 : "cannot be listened on: " + last_error());
}

std::vector<PeerAdmission::Outcome> PeerAdmission::tick(Clock::time_point now) {
  accept_callers();
  for (auto& [process, callee] : callees_) {
    if (now < callee.next_call) continue;
    callee.next_call = Clock::time_point::max();
    auto socket = std::make_unique<Descriptor>(stream_socket());
    // A failure shows when the hello is sent.
    std::ignore = connect(socket->number(), callee.address->get(), callee.address->size());
    calls_.push_back({std::move(socket), {key_, Handshake::Role::caller, card_}, process});
  }
  std::vector<Outcome> outcomes;
  for (auto call = calls_.begin(); call != calls_.end();) {
    const bool goes_on = exchange(*call);
    if (call->called && call->has_sent) {
      Clock::time_point& first_hello = callees_.at(*call->called).first_hello;
      first_hello = std::min(first_hello, now);
    }
    if (!goes_on) conclude(*call, now, outcomes);
    call = goes_on ? std::next(call) : calls_.erase(call);
  }
  return outcomes;
}

void PeerAdmission::accept_callers() {
  const auto is_unproven = [](const Call& call) {
    return !call.called && !call.handshake.has_proof();
  };
  for (u32 count = 0; count < callers_at_a_time; ++count) {
    const int number = accept4(listener_.number(), nullptr, nullptr, socket_flags);
    if (number < 0) return;
    calls_.push_back(
        {std::make_unique<Descriptor>(number), {key_, Handshake::Role::listener, card_}, {}});
    if (std::ranges::count_if(calls_, is_unproven) > max_unproven) {
      calls_.erase(std::ranges::find_if(calls_, is_unproven));
    }
  }
}

// Moves the handshake's bytes both ways. False once the handshake or the connection is over.
bool PeerAdmission::exchange(Call& call) {
  Handshake& handshake = call.handshake;
  if (!handshake.is_over()) {
    std::array<char, 16384> block;
    const ssize_t got = recv(call.socket->number(), block.data(), block.size(), 0);
    if (got == 0 || (got < 0 && !would_block())) return false;
    handshake.receive({block.data(), u64(std::max<ssize_t>(got, 0))});
  }
  if (!handshake.unsent.empty()) {
    const ssize_t sent =
        send(call.socket->number(), handshake.unsent.data(), handshake.unsent.size(), MSG_NOSIGNAL);
    if (sent < 0 && !would_block()) return false;
    call.has_sent |= sent > 0;
    handshake.unsent.erase(0, std::max<ssize_t>(sent, 0));
  }
  return !handshake.is_over() || !handshake.unsent.empty();
}

void PeerAdmission::conclude(Call& call, Clock::time_point now, std::vector<Outcome>& outcomes) {
  const std::string refusal = refusal_in(call.handshake);
  if (call.handshake.state() == Handshake::State::done) {
    outcomes.push_back({call.called, call.handshake.their_card(), std::move(call.socket), ""});
  } else if (!call.called) {
    if (!refusal.empty() && rejections_.size() < max_reasons) rejections_.insert(refusal);
  } else if (!refusal.empty()) {
    outcomes.push_back({call.called, "", nullptr, refusal});
  } else {
    callees_.at(*call.called).next_call = now + call_interval;
    return;
  }
  if (call.called) callees_.erase(*call.called);
}

std::string PeerAdmission::refusal_in(const Handshake& handshake) const {
  if (handshake.state() == Handshake::State::other_key) {
    return "holds another key; give every process a copy of one " + printable(key_path_);
  }
  if (handshake.state() != Handshake::State::other_version) return "";
  return "speaks wire version " + number_text(handshake.their_version()) +
         (handshake.their_version() == 1 ? ", of Headrace 0.1.0" : "") + ", and this one version " +
         number_text(wire_version) + "; run the same release of Headrace everywhere";
}

bool PeerAdmission::goes_unanswered(u32 process) const {
  return callees_.contains(process) &&
         callees_.at(process).first_hello < Clock::now() - answer_time;
}

bool has_hung_up(const Descriptor& socket) {
  pollfd request{socket.number(), POLLRDHUP, 0};
  return poll(&request, 1, 0) > 0;
}

}  // namespace headrace::detail::net
