// Both sides of the two-phase commit: the proposer in `set`, and each voter in `serve`.
#include "transport/ucx/parameter_changes.hpp"

#include <algorithm>
#include <headrace/error.hpp>
#include <utility>

#include "base/background_thread.hpp"
#include "base/packed_settings.hpp"
#include "base/text.hpp"
#include "formats/serialized_type.hpp"

namespace headrace::detail::net {
namespace {

enum class Vote : u32 { done, refused, failed };

// How much longer than its timeout a change may take, for the messages and the copies.
constexpr std::chrono::seconds vote_grace{5};

bool is_answer(const Envelope& envelope) {
  return envelope.kind == Kind::vote || envelope.kind == Kind::applied;
}

}  // namespace

// Ignores an answer that comes after its proposer has given up.
void ParameterChanges::on_message(const Envelope& envelope, std::span<const u8> data) {
  Message message{envelope, envelope.kind == Kind::vote && envelope.from != partition_.self
                                ? line_in(data)
                                : std::string(data.begin(), data.end())};
  const std::scoped_lock lock(mutex_);
  if (!is_answer(envelope) || own_changes_.contains(envelope.index))
    inbox_.push_back(std::move(message));
  changed_.notify_all();
}

void ParameterChanges::post(u32 to, Envelope envelope, std::string data) {
  envelope.from = u8(partition_.self);
  if (to == partition_.self) {
    return on_message(envelope, {reinterpret_cast<const u8*>(data.data()), data.size()});
  }
  const std::scoped_lock lock(mutex_);
  outgoing_.push_back({to, {envelope, std::move(data)}});
  has_outgoing_ = true;
}

// Queues the decision for the first `receivers` processes under one lock, so that a stop cannot let
// only some of them get it.
void ParameterChanges::post_decision(u32 receivers, Envelope envelope) {
  envelope.from = u8(partition_.self);
  const std::scoped_lock lock(mutex_);
  for (u32 to = 0; to < receivers; ++to) {
    if (to != partition_.self) outgoing_.push_back({to, {envelope, ""}});
  }
  has_outgoing_ = true;
  if (partition_.self < receivers) inbox_.push_back({envelope, ""});
  changed_.notify_all();
}

void ParameterChanges::send_outgoing() {
  std::unique_lock lock(mutex_);
  const auto outgoing = std::exchange(outgoing_, {});
  has_outgoing_ = false;
  lock.unlock();
  for (const auto& [to, message] : outgoing) mesh_.post(to, message.envelope, message.data);
}

void ParameterChanges::note_departures() {
  const std::scoped_lock lock(mutex_);
  if (!failure_) failure_ = mesh_.failure();
  for (u32 process = 0; process < partition_.processes.size(); ++process) {
    if (!mesh_.is_connected(process) && departed_.insert(process).second) changed_.notify_all();
  }
}

void ParameterChanges::close() {
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  changed_.notify_all();
}

std::optional<ParameterChanges::Message> ParameterChanges::await(Kind kind, std::optional<u32> from,
                                                                 std::optional<u64> number,
                                                                 Clock::time_point deadline) {
  const auto fits = [&](const Message& message) {
    const Envelope& received = message.envelope;
    return received.kind == kind && received.from == from.value_or(received.from) &&
           received.index == number.value_or(received.index);
  };
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, deadline, [&] {
    return is_closed_ || (from && departed_.contains(*from)) || std::ranges::any_of(inbox_, fits);
  });
  const auto found = std::ranges::find_if(inbox_, fits);
  if (found == inbox_.end()) return {};
  Message message = std::move(*found);
  inbox_.erase(found);
  return message;
}

void ParameterChanges::serve(ParameterVersions& versions, RunState& run_state) noexcept try {
  while (const std::optional<Message> proposal = await(Kind::proposal, {}, {})) {
    vote_on(*proposal, versions, run_state);
  }
} catch (...) {
  run_state.fail(std::current_exception());
}

void ParameterChanges::vote_on(const Message& proposal, ParameterVersions& versions,
                               const RunState& run_state) {
  const u32 proposer = proposal.envelope.from;
  const u64 number = proposal.envelope.index;
  std::optional<ParameterVersions::PreparedChange> change;
  Vote vote = Vote::done;
  std::string rejection;
  try {
    FieldReader fields(proposal.data, [](auto&) { throw Error("cannot read these settings"); });
    const Duration timeout = std::max(Duration(fields.take<i64>()), Duration::zero());
    change = versions.prepare_change(
        unpacked_settings(std::string_view(proposal.data).substr(sizeof(i64))), timeout,
        [&] { return run_state.halted || run_state.failed; });
  } catch (const std::exception& error) {
    vote = dynamic_cast<const InputError*>(&error) != nullptr ? Vote::refused : Vote::failed;
    rejection = std::string(error.what()).substr(0, max_failure_bytes);
  }
  post(proposer, {Kind::vote, 0, 0, u32(vote), number, versions.last_superseded_in_use()},
       rejection);

  const std::optional<Message> decision = await(Kind::decision, proposer, number);
  if (!change || !decision || decision->envelope.flag == 0) return;
  const u64 version = versions.commit(std::move(*change), decision->envelope.answered);
  post(proposer, {Kind::applied, 0, 0, 0, number, version});
}

// Encodes the timeout, and the settings of the nodes that `process` runs. A stage that is added
// behind a node is named "NODE SUFFIX", and counts as that node.
std::string ParameterChanges::proposal_for(u32 process, SettingsByNode settings_by_node,
                                           Duration timeout) const {
  std::erase_if(settings_by_node, [&](const auto& entry) {
    const std::vector<Graph::Vertex>& vertices = partition_.graph.vertices;
    const auto node = std::ranges::find(vertices, split(entry.first, " ")[0], &Graph::Vertex::name);
    return process != partition_.self &&
           (node == vertices.end() ||
            std::ranges::count(node->processes, partition_.processes[process].name) == 0);
  });
  return serialized(i64{timeout.count()}) + packed_settings(settings_by_node);
}

// The error that a vote, or its absence, stands for; null for consent. A process that has left in
// good order has no more records to work on, and so needs no vote.
std::exception_ptr ParameterChanges::rejection_in(u32 process, const std::optional<Message>& vote) {
  const std::scoped_lock lock(mutex_);
  if (failure_) return std::make_exception_ptr(Error(*failure_));
  if (!vote) {
    if (departed_.contains(process)) return nullptr;
    return std::make_exception_ptr(
        Error(is_closed_ ? "the run has ended, so nothing is changed"
                         : mesh_.name_of(process) + " does not answer, so nothing is changed"));
  }
  const std::string text =
      (process == partition_.self ? "" : mesh_.name_of(process) + ": ") + vote->data;
  switch (Vote{vote->envelope.flag}) {
    case Vote::done: return nullptr;
    case Vote::refused: return std::make_exception_ptr(InputError(text));
    default: return std::make_exception_ptr(Error(text));
  }
}

u64 ParameterChanges::set(ParameterVersions& versions, const SettingsByNode& settings_by_node,
                          Duration timeout) {
  // Only this process reads a file, so all get the same numbers.
  const SettingsByNode loaded = versions.with_files_read(settings_by_node);
  const Clock::time_point due = deadline_after(timeout);
  std::vector<std::string> proposals;
  for (u32 process = 0; process < partition_.processes.size(); ++process) {
    proposals.push_back(proposal_for(process, loaded, timeout));
  }

  std::unique_lock lock(mutex_);
  if (is_closed_) {
    lock.unlock();
    return versions.set(loaded, timeout, [] { return true; });
  }
  const u64 number = *own_changes_.insert(++last_number_).first;
  lock.unlock();

  u32 asked = 0;
  u64 in_use = 0;
  std::exception_ptr rejection;
  for (; asked < proposals.size() && !rejection; ++asked) {
    post(asked, {Kind::proposal, 0, 0, 0, number}, std::move(proposals[asked]));
    const std::optional<Message> vote = await(Kind::vote, asked, number, due + vote_grace);
    in_use = std::max(in_use, vote ? vote->envelope.answered : never);
    rejection = rejection_in(asked, vote);
  }
  post_decision(asked, {Kind::decision, 0, 0, rejection ? 0U : 1U, number, in_use});
  u64 version = 0;
  const Clock::time_point deadline = std::max(due, Clock::now()) + vote_grace;
  for (u32 process = 0; process < asked && !rejection; ++process) {
    const std::optional<Message> applied = await(Kind::applied, process, number, deadline);
    if (applied) version = applied->envelope.answered;
  }

  lock.lock();
  own_changes_.erase(number);
  std::erase_if(inbox_, [&](const Message& late) {
    return is_answer(late.envelope) && late.envelope.index == number;
  });
  if (rejection) std::rethrow_exception(rejection);
  if (version == 0) throw Error("the run has ended during the change");
  return version;
}

}  // namespace headrace::detail::net
