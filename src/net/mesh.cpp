#include "net/mesh.hpp"

#include <algorithm>
#include <utility>

#include "io/crc32c.hpp"
#include "plan/text.hpp"

namespace headrace::detail::net {
namespace {

using namespace std::chrono_literals;

constexpr Duration beat_interval = 50ms;
constexpr Duration call_interval = 20ms;

}  // namespace

Mesh::Mesh(const Partition& partition, Duration peer_timeout, Handler handler)
    : partition_(partition),
      self_(partition.self),
      fingerprint_(crc32c(std::as_bytes(std::span(partition.terms)))),
      peer_timeout_(peer_timeout),
      handler_(std::move(handler)) {
  for (const Graph::Process& process : partition.processes) peers_.push_back({Address(process)});
  const auto local = std::ranges::find_if(peers_, &Address::is_loopback, &Peer::address);
  if (local != peers_.end() &&
      !std::ranges::all_of(peers_, &Address::is_loopback, &Peer::address)) {
    local->address.refuse("leads to loopback, unlike the others; give one that they can reach");
  }
  // The system delivers all of 127.0.0.0/8, but UCX calls only an address that a device has.
  for (const Peer& peer : peers_) {
    if (!peer.address.is_loopback() || peer.address.device()) continue;
    peer.address.refuse("leads to loopback, but no network device has it; give 127.0.0.1");
  }
  Peer& own = peers_[self_];
  fabric_.emplace(own.address, [this](const Arrival& arrival) { hear(arrival); });
  own.state = State::there;
  if (partition.sends_to_self()) own.endpoint = &fabric_->connect_to_self();
}

std::string Mesh::name_of(u32 process) const {
  const Graph::Process& named = partition_.processes[process];
  return "process " + named.name + " at " + named.address;
}

std::vector<std::string> Mesh::missing() const {
  std::vector<std::string> names;
  for (u32 process = 0; process < peers_.size(); ++process) {
    if (peers_[process].state == State::sought) names.push_back(name_of(process));
  }
  return names;
}

void Mesh::tick(Clock::time_point now) {
  bool seeks_any = false;
  for (u32 process = 0; process < peers_.size(); ++process) {
    Peer& peer = peers_[process];
    peer.outbox.tidy();
    seeks_any |= peer.state == State::sought;
    if (peer.state == State::sought && process < self_ && !is_leaving_) call(peer, now);
    if (peer.state == State::there && peer.endpoint != nullptr && peer.endpoint->broken) {
      lose(process, "its connection has broken");
    }
  }
  for (Endpoint* endpoint : std::exchange(to_close_, {})) fabric_->close(*endpoint);
  hellos_.tidy();
  if (!seeks_any) fabric_->stop_listening();
  if (now < next_beat_) return;
  next_beat_ = now + beat_interval;
  beat();
}

// The later process calls the earlier, until that listens.
void Mesh::call(Peer& peer, Clock::time_point now) {
  if (peer.endpoint != nullptr && peer.endpoint->broken) {
    fabric_->close(*std::exchange(peer.endpoint, nullptr));
    peer.next_call = now + call_interval;
  }
  if (peer.endpoint != nullptr || now < peer.next_call) return;
  peer.endpoint = &fabric_->connect(peer.address);
  greet(*peer.endpoint);
}

void Mesh::greet(Endpoint& endpoint) {
  Outbox::Letter& letter = hellos_.add();
  letter.set_header(Hello{.fingerprint = fingerprint_, .process = self_});
  fabric_->send(endpoint, Manner::hello, letter.header, {}, letter.transfer);
}

// Silence is counted in this process's own beats, so its own suspension is nobody else's fault.
void Mesh::beat() {
  post_to_others(envelope(Kind::heartbeat));
  for (u32 process = 0; process < peers_.size(); ++process) {
    if (process == self_ || !is_there(process)) continue;
    if (++peers_[process].silent_beats > peer_timeout_ / beat_interval) {
      lose(process, "it has been silent for " + seconds_text(peer_timeout_));
    }
  }
}

void Mesh::lose(u32 process, const std::string& why) {
  Peer& peer = peers_[process];
  peer.state = State::gone;
  if (peer.endpoint != nullptr) to_close_.push_back(std::exchange(peer.endpoint, nullptr));
  if (!is_leaving_) note_trouble("lost " + name_of(process) + ": " + why);
}

void Mesh::blame(u32 process, const Violation& violation) {
  lose(process, std::string("it sent ") + violation.what);
}

void Mesh::note_trouble(const std::string& line) {
  if (!trouble_) trouble_ = line;
}

// What comes from no process of the run is passed over.
void Mesh::hear(const Arrival& arrival) {
  if (arrival.hello_from != nullptr) return hear_hello(*arrival.hello_from, arrival.header);
  if (arrival.header.size() < sizeof(Envelope)) return;
  Arrival rest = arrival;
  const auto envelope = take<Envelope>(rest.header);
  if (envelope.from >= peers_.size() || !is_there(envelope.from)) return;
  try {
    hear_from(envelope.from, envelope, rest);
  } catch (const Violation& violation) {
    blame(envelope.from, violation);
  }
}

void Mesh::hear_from(u32 process, const Envelope& heard, const Arrival& arrival) {
  peers_[process].silent_beats = 0;
  switch (heard.kind) {
    case Kind::heartbeat: return;
    case Kind::trouble: return note_trouble(line_in(arrival.data));
    case Kind::bye: post(process, envelope(Kind::bye_heard)); [[fallthrough]];
    case Kind::bye_heard: peers_[process].state = State::gone; return;
    default: handler_(heard, arrival);
  }
}

// Whoever is called answers even a hello that does not fit, so that both ends can say why.
void Mesh::hear_hello(Endpoint& from, std::span<const u8> header) {
  Hello hello;
  std::memcpy(&hello, header.data(), std::min(header.size(), sizeof hello));
  if (header.size() < offsetof(Hello, fingerprint) || hello.magic != Hello{}.magic) return;
  const auto called = std::ranges::find(peers_, &from, &Peer::endpoint);
  const bool is_answer = called != peers_.end();
  if (is_answer && called->state != State::sought) return;
  const u32 process = is_answer ? u32(called - peers_.begin()) : hello.process;
  const std::string name =
      is_answer ? name_of(process) : "a process that has called " + name_of(self_);

  const bool is_of_this_run = hello.version == wire_version && header.size() == sizeof hello &&
                              hello.fingerprint == fingerprint_;
  const bool is_expected = process < peers_.size() && (is_answer || process > self_) &&
                           peers_[process].state == State::sought;
  if (!is_answer && (is_expected || !is_of_this_run)) greet(from);
  if (hello.version != wire_version) {
    note_trouble(name + " speaks wire version " + number_text(hello.version) +
                 ", and this one version " + number_text(wire_version) +
                 "; run the same release of Headrace everywhere");
  } else if (!is_of_this_run || hello.process != process) {
    note_trouble(name + " runs another pipeline; give every process the same file");
  } else if (is_expected) {
    peers_[process].state = State::there;
    peers_[process].endpoint = &from;
  }
}

void Mesh::send(u32 to, Manner manner, Outbox::Letter& letter, std::span<const u8> data) {
  letter.transfer = Transfer::failed;
  if (!is_there(to)) return;
  fabric_->send(*peers_[to].endpoint, manner, letter.header, data, letter.transfer);
}

void Mesh::post(u32 to, Envelope envelope, std::string_view text) {
  if (!is_there(to)) return;
  peers_[to].outbox.tidy();
  Outbox::Letter& letter = peers_[to].outbox.add();
  letter.set_header(envelope);
  letter.data.assign(text.begin(), text.end());
  send(to, Manner::eager, letter, letter.data);
}

void Mesh::post_to_others(const Envelope& envelope, std::string_view text) {
  for (u32 process = 0; process < peers_.size(); ++process) {
    if (process != self_) post(process, envelope, text);
  }
}

void Mesh::say_bye() {
  is_leaving_ = true;
  post_to_others(envelope(Kind::bye));
}

// A hello that is on its way out is all that a process with another pipeline hears.
bool Mesh::is_alone() const {
  return std::ranges::count(peers_, State::there, &Peer::state) == 1 && hellos_.size() == 0 &&
         std::ranges::all_of(peers_, [](const Peer& peer) { return peer.outbox.size() == 0; });
}

}  // namespace headrace::detail::net
