// Routes messages to the streams, and spreads a stop or a failure among the processes.
#include "transport/ucx/session.hpp"

#include <algorithm>
#include <headrace/error.hpp>
#include <mutex>
#include <utility>

#include "base/text.hpp"

namespace headrace::detail::net {
namespace {

using namespace std::chrono_literals;

constexpr Duration tick_interval = 1ms;
// A message costs the link thread a system call, so progress that no sender is waiting for is
// reported only this seldom.
constexpr u64 ticks_between_reports = 10;

// Maps a sequence number back through the stream's rewindowings, to the first record of its source
// that has a sample in this one.
u64 at_the_source(u64 sequence, const Announcement& stream) {
  for (auto cut = stream.windowings.rbegin(); cut != stream.windowings.rend(); ++cut) {
    sequence = cut->first_sequence + sequence * cut->hop / cut->size;
  }
  return sequence;
}

// Leaks the memory on purpose. A suspended process may wake at any time and fetch a record that it
// was sent by rendezvous, and it must not find other data there.
void leak(std::shared_ptr<void> memory) {
  static std::mutex mutex;
  static auto* kept = new std::vector<std::shared_ptr<void>>;
  const std::scoped_lock lock(mutex);
  kept->push_back(std::move(memory));
}

}  // namespace

Session::Session(Partition partition, Duration peer_timeout, Log log)
    : partition_(std::move(partition)),
      log_(std::move(log)),
      mesh_(partition_, peer_timeout,
            [this](const Envelope& envelope, const IncomingMessage& message) {
              on_message(envelope, message);
            }),
      ready_(partition_.processes.size()) {}

void Session::throw_if_failed() const {
  if (mesh_.failure()) throw Error(*mesh_.failure());
}

std::vector<std::string> Session::missing() const {
  throw_if_failed();
  return mesh_.missing();
}

void Session::announce(u32 link_stream, const Announcement& announcement) {
  announced_[link_stream] = announcement;
  for (const u32 receiver : partition_.link_streams[link_stream].receivers) {
    mesh_.post(receiver, mesh_.envelope(Kind::announcement, link_stream), encoded(announcement));
  }
}

std::optional<Announcement> Session::announcement(u32 index) const {
  throw_if_failed();
  const LinkStream& link_stream = partition_.link_streams[index];
  if (!received_.contains(index) || received_.at(index).size() < link_stream.senders.size())
    return {};
  const auto& [first_sender, first] = *received_.at(index).begin();
  for (const auto& [sender, other] : received_.at(index)) {
    if (const auto differs = difference(first.fingerprint, mesh_.name_of(first_sender),
                                        other.fingerprint, mesh_.name_of(sender))) {
      throw InputError(*differs + "; give both the same files");
    }
    if (encoded(other) == encoded(first)) continue;
    throw InputError(link_stream.name + ": " + mesh_.name_of(first_sender) + " sends " +
                     first.format.text() + ", but " + mesh_.name_of(sender) + " sends " +
                     other.format.text() + "; give both the same files");
  }
  return first;
}

void Session::take_ends(LinkEndpoints ends) {
  ends_ = std::move(ends);
  for (const LinkEndpoints::IncomingEnd& incoming_end : ends_.incoming_ends) {
    const u32 index = incoming_end.link_stream;
    incoming_.try_emplace(index, mesh_, partition_.link_streams[index].senders, incoming_end,
                          *ends_.versions, received_.at(index).begin()->second);
  }
  for (const auto& [index, end] : ends_.outgoing_ends) {
    outgoing_.try_emplace(index, mesh_, index, partition_.link_streams[index].receivers, end,
                          announced_.at(index));
  }
  ready_[partition_.self] = true;
  mesh_.post_to_others(mesh_.envelope(Kind::ready));
}

bool Session::has_begun() const {
  if (!has_begun_) throw_if_failed();
  return has_begun_;
}

void Session::on_message(const Envelope& envelope, const IncomingMessage& message) {
  const auto stream_in = [&](auto& streams) -> auto& {
    const auto found = streams.find(envelope.link_stream);
    require(found != streams.end(), "a message for no stream of this process");
    return found->second;
  };
  switch (envelope.kind) {
    case Kind::batch:
    case Kind::record:
    case Kind::end: return stream_in(incoming_).on_message(envelope, message);
    case Kind::progress: return stream_in(outgoing_).on_progress(envelope);
    case Kind::announcement: return on_announcement(envelope, message.data);
    case Kind::proposal:
    case Kind::vote:
    case Kind::decision:
    case Kind::applied: return changes_.on_message(envelope, message.data);
    case Kind::ready: ready_[envelope.from] = true; return;
    case Kind::stop:
      require(ends_.stop_sources != nullptr, "a stop before the start");
      if (std::exchange(was_stopped_, true)) return;
      if (ends_.stop_sources()) log_(mesh_.name_of(envelope.from) + " has stopped the run");
      return;
    default: throw Violation{"a message of an unknown kind"};
  }
}

void Session::on_announcement(const Envelope& envelope, std::span<const u8> bytes) {
  require(envelope.link_stream < partition_.link_streams.size() &&
              std::ranges::count(partition_.link_streams[envelope.link_stream].senders,
                                 envelope.from) != 0,
          "a stream that is not its own");
  const Announcement announcement = announcement_in(bytes);
  require(received_[envelope.link_stream].emplace(envelope.from, announcement).second,
          "a stream's description twice");
}

bool Session::progress() {
  bool moved = mesh_.worker().progress();
  if (has_begun_) {
    changes_.send();
    for (auto& [index, stream] : incoming_) moved |= stream.pump();
    for (auto& [index, stream] : outgoing_) moved |= stream.pump();
  }
  if (const Clock::time_point now = Clock::now(); now >= next_tick_) tick(now);
  return moved;
}

void Session::tick(Clock::time_point now) {
  next_tick_ = now + tick_interval;
  mesh_.tick(now);
  if (!has_begun_) {
    if (std::ranges::count(ready_, false) != 0) return;
    mesh_.keep_side_failures_apart();
    has_begun_ = true;
  }
  for (const auto& [process, line] : mesh_.side_failures()) {
    for (auto& [index, stream] : outgoing_) stream.end_side_branch(process, line);
  }
  const bool reports_all = ++ticks_ % ticks_between_reports == 0;
  for (auto& [index, stream] : incoming_) stream.report(reports_all);
  update_answered();
  changes_.note_departures();
  check_for_failure();
}

// Where a stream's records come back one for one, this process knows best what is answered.
u64 Session::answered(u32 link_stream) const {
  const std::vector<u32>& returns = partition_.link_streams[link_stream].returns_as;
  u64 returned = returns.empty() ? 0 : never;
  for (const u32 back : returns) returned = std::min(returned, incoming_.at(back).answered());
  return std::max(outgoing_.at(link_stream).answered(), returned);
}

void Session::update_answered() {
  bool is_done = true;
  for (auto& [index, stream] : incoming_) {
    stream.unanswered().mark_answered(stream.answered());
    is_done &= stream.is_done();
  }
  for (auto& [index, stream] : outgoing_) {
    stream.unanswered().mark_answered(answered(index));
    is_done &= stream.is_done();
  }
  is_done_ = is_done;
}

// A failure stops the sources. Records in flight are still answered, as far as they can be.
void Session::check_for_failure() {
  if (has_broadcast_failure_ || is_done_) return;
  RunState& run_state = *ends_.run_state;
  if (run_state.faulted || run_state.failed) {
    is_at_fault_ = true;
    broadcast_failure(own_name() + " has failed: " + run_state.reason());
  } else if (mesh_.failure()) {
    broadcast_failure(*mesh_.failure());
    run_state.faulted = true;
    ends_.stop_sources();
  }
}

// The others may not have noticed yet, and would otherwise blame this process for leaving.
void Session::broadcast_failure(const std::string& line) {
  if (std::exchange(has_broadcast_failure_, true)) return;
  mesh_.post_to_others(mesh_.envelope(Kind::failure), line.substr(0, max_failure_bytes));
}

void Session::ask_to_stop() {
  if (!has_begun_ || is_done_ || has_broadcast_failure_ || mesh_.failure()) return;
  if (!std::exchange(was_stopped_, true)) mesh_.post_to_others(mesh_.envelope(Kind::stop));
}

void Session::say_bye(const std::string& failure) {
  if (has_begun_) {
    changes_.send();
    for (auto& [index, stream] : incoming_) stream.report(true);
    update_answered();
  }
  if (!is_done_ && !has_broadcast_failure_) {
    is_at_fault_ = !mesh_.failure();
    broadcast_failure(
        mesh_.failure().value_or(own_name() + (failure.empty() ? " was stopped with work in hand"
                                                               : " has failed: " + failure)));
  }
  mesh_.say_bye();
}

void Session::close() {
  changes_.close();
  mesh_.close();
  for (const auto& [index, end] : std::exchange(ends_.outgoing_ends, {})) {
    if (outgoing_.contains(index) && outgoing_.at(index).has_borrowed_slots()) leak(end);
  }
}

std::optional<std::string> Session::remote_failure() {
  if (!has_begun_ || !has_broadcast_failure_ || is_at_fault_) return {};
  update_answered();
  // Finds the first unanswered record. One that has already left this process once is counted on
  // the stream by which it first left.
  u64 first = never;
  const auto consider = [&](auto& stream, const Announcement& announcement) {
    if (stream.is_done()) return;
    first = std::min(first, at_the_source(stream.unanswered().first_unanswered(), announcement));
  };
  for (auto& [index, stream] : outgoing_) {
    if (!partition_.link_streams[index].follows_own) consider(stream, announced_.at(index));
  }
  for (auto& [index, stream] : incoming_) {
    if (!partition_.comes_back(index)) consider(stream, received_.at(index).begin()->second);
  }
  return mesh_.failure().value_or("") +
         (first == never ? "" : "; records from " + number_text(first) + " on count as unanswered");
}

}  // namespace headrace::detail::net
