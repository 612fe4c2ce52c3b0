// Admits peers, exchanges heartbeats with them, and routes their messages.
#include "transport/ucx/mesh.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace headrace::detail::net {
namespace {

using namespace std::chrono_literals;

constexpr Duration heartbeat_interval = 50ms;

}  // namespace

Mesh::Mesh(const Partition& partition, Duration peer_timeout, Handler handler)
    : partition_(partition),
      self_(partition.self),
      peer_timeout_(peer_timeout),
      handler_(std::move(handler)) {
  for (const Graph::Process& process : partition.processes) peers_.push_back({Address(process)});
  const auto local = std::ranges::find_if(peers_, &Address::is_loopback, &Peer::address);
  if (local != peers_.end() &&
      !std::ranges::all_of(peers_, &Address::is_loopback, &Peer::address)) {
    local->address.refuse("leads to loopback, unlike the others; give one that they can reach");
  }
  // The system delivers all of 127.0.0.0/8, but UCX uses only an address that a device has.
  for (const Peer& peer : peers_) {
    if (!peer.address.is_loopback() || peer.address.device()) continue;
    peer.address.refuse("leads to loopback, but no network device has it; give 127.0.0.1");
  }
  Peer& own = peers_[self_];
  worker_.emplace(own.address, [this](const IncomingMessage& message) { on_message(message); });
  admission_.emplace(own.address,
                     encoded(PeerCard{self_, partition.fingerprint, worker_->address()}));
  // Each process opens the connections to those that are listed before it.
  for (u32 process = 0; process < self_; ++process)
    admission_->call(process, peers_[process].address);
  own.state = State::connected;
  if (partition.sends_to_self()) own.endpoint = &worker_->connect_to_self();
}

std::string Mesh::name_of(u32 process) const {
  const Graph::Process& named = partition_.processes[process];
  return "process " + named.name + " at " + named.address;
}

std::vector<std::string> Mesh::missing() const {
  std::vector<std::string> names;
  for (u32 process = 0; process < peers_.size(); ++process) {
    if (peers_[process].state < State::connected) names.push_back(name_of(process));
  }
  return names;
}

std::vector<std::string> Mesh::hints() const {
  std::vector<std::string> lines;
  if (!admission_) return lines;
  for (const std::string& reason : admission_->rejections()) {
    lines.push_back("turned away a caller that " + reason);
  }
  for (u32 process = 0; process < self_; ++process) {
    if (!admission_->goes_unanswered(process)) continue;
    lines.push_back(name_of(process) +
                    " takes calls but does not answer; it may be suspended, or another program, or "
                    "Headrace 0.1.0, which speaks wire version 1");
  }
  return lines;
}

void Mesh::tick(Clock::time_point now) {
  if (admission_) {
    for (PeerAdmission::Outcome& outcome : admission_->tick(now)) admit(std::move(outcome));
    if (std::ranges::count(peers_, State::pending, &Peer::state) == 0) admission_.reset();
  }
  for (u32 process = 0; process < peers_.size(); ++process) {
    Peer& peer = peers_[process];
    peer.outbox.recycle();
    if (peer.state != State::gone && peer.endpoint != nullptr && peer.endpoint->broken) {
      mark_lost(process, "its connection has broken");
    }
  }
  for (Endpoint* endpoint : std::exchange(to_close_, {})) worker_->close(*endpoint);
  if (now < next_heartbeat_) return;
  next_heartbeat_ = now + heartbeat_interval;
  send_heartbeats();
}

// Checks that a peer runs the same pipeline, and connects UCX to it. Both ends have sent their
// cards by now, so both can report a mismatch.
void Mesh::admit(PeerAdmission::Outcome outcome) {
  const std::string caller = "a process that has called " + name_of(self_);
  std::string name = outcome.called ? name_of(*outcome.called) : caller;
  if (!outcome.socket) return note_failure(name + " " + outcome.refusal);
  PeerCard card;
  try {
    card = card_in(outcome.card);
  } catch (const Violation& violation) {
    return note_failure(name + " sent " + violation.what);
  }
  const bool is_in_place = outcome.called ? card.process == *outcome.called
                                          : card.process > self_ && card.process < peers_.size();
  if (is_in_place) name = name_of(card.process);
  const auto differs = difference(card.fingerprint, "that one", partition_.fingerprint, "this one");
  if (differs || !is_in_place) {
    return note_failure(name + " runs another pipeline" + (differs ? ": " + *differs : "") +
                        "; give every process the same file");
  }
  Peer& peer = peers_[card.process];
  if (peer.state != State::pending) return;
  peer.state = State::admitted;
  peer.socket = std::move(outcome.socket);
  peer.endpoint = &worker_->connect(card.address);
  if (peer.endpoint->broken) {
    return mark_lost(card.process, "UCX finds no way to it; set UCX_LOG_LEVEL=diag to see why");
  }
  post_to(peer, envelope(Kind::heartbeat));
}

// A peer's silence is counted in this process's own heartbeats, not by the clock. So a process that
// has been suspended does not wake up and declare the others lost.
void Mesh::send_heartbeats() {
  for (u32 process = 0; process < peers_.size(); ++process) {
    Peer& peer = peers_[process];
    if (!peer.socket || peer.state == State::gone) continue;
    post_to(peer, envelope(Kind::heartbeat));
    // A closed socket counts one heartbeat later, so that the peer's last messages, which travel
    // through UCX, have time to arrive.
    peer.endpoint->broken |= std::exchange(peer.has_hung_up, has_hung_up(*peer.socket));
    if (is_connected(process) && ++peer.silent_heartbeats > peer_timeout_ / heartbeat_interval) {
      mark_lost(process, "it has been silent for " + seconds_text(peer_timeout_));
    }
  }
}

void Mesh::mark_lost(u32 process, const std::string& why) {
  Peer& peer = peers_[process];
  peer.state = State::gone;
  peer.socket.reset();
  if (peer.endpoint != nullptr) to_close_.push_back(std::exchange(peer.endpoint, nullptr));
  if (!is_leaving_) note_failure_of(process, "lost " + name_of(process) + ": " + why);
}

void Mesh::reject(u32 process, const Violation& violation) {
  mark_lost(process, std::string("it sent ") + violation.what);
}

void Mesh::note_failure(const std::string& line) {
  if (!failure_) failure_ = line;
}

void Mesh::note_failure_of(u32 process, const std::string& line) {
  if (!side_failures_ || !partition_.is_aside[process]) return note_failure(line);
  side_failures_->emplace(process, line);
}

// Ignores a message that does not come from a process of this run.
void Mesh::on_message(const IncomingMessage& message) {
  if (message.header.size() < sizeof(Envelope)) return;
  IncomingMessage rest = message;
  const auto envelope = take<Envelope>(rest.header);
  if (envelope.from >= peers_.size()) return;
  if (peers_[envelope.from].state == State::admitted) {
    peers_[envelope.from].state = State::connected;
    post(envelope.from, this->envelope(Kind::heartbeat));
  }
  if (!is_connected(envelope.from)) return;
  try {
    dispatch(envelope.from, envelope, rest);
  } catch (const Violation& violation) {
    reject(envelope.from, violation);
  }
}

void Mesh::dispatch(u32 process, const Envelope& received, const IncomingMessage& message) {
  peers_[process].silent_heartbeats = 0;
  switch (received.kind) {
    case Kind::heartbeat: return;
    case Kind::failure: return note_failure_of(process, line_in(message.data));
    case Kind::bye: post(process, envelope(Kind::bye_ack)); [[fallthrough]];
    case Kind::bye_ack: peers_[process].state = State::gone; return;
    default: handler_(received, message);
  }
}

void Mesh::send(u32 to, SendProtocol protocol, Outbox::PendingSend& message,
                std::span<const u8> data) {
  message.transfer = Transfer::failed;
  if (!is_connected(to)) return;
  worker_->send(*peers_[to].endpoint, protocol, message.header, data, message.transfer);
}

void Mesh::post(u32 to, Envelope envelope, std::string_view text) {
  if (is_connected(to)) post_to(peers_[to], envelope, text);
}

void Mesh::post_to(Peer& peer, const Envelope& envelope, std::string_view text) {
  peer.outbox.recycle();
  Outbox::PendingSend& message = peer.outbox.add();
  message.set_header(envelope);
  message.data.assign(text.begin(), text.end());
  worker_->send(*peer.endpoint, SendProtocol::eager, message.header, message.data,
                message.transfer);
}

void Mesh::post_to_others(const Envelope& envelope, std::string_view text) {
  for (u32 process = 0; process < peers_.size(); ++process) {
    if (process != self_) post(process, envelope, text);
  }
}

void Mesh::say_bye() {
  is_leaving_ = true;
  admission_.reset();
  post_to_others(envelope(Kind::bye));
}

void Mesh::close() {
  admission_.reset();
  worker_.reset();
  for (Peer& peer : peers_) peer.socket.reset();
}

bool Mesh::is_alone() const {
  return std::ranges::count(peers_, State::connected, &Peer::state) == 1 &&
         std::ranges::all_of(peers_, [](const Peer& peer) { return peer.outbox.size() == 0; });
}

}  // namespace headrace::detail::net
