#include "transport/ucx/parameter_changes.hpp"

#include <algorithm>
#include <headrace/error.hpp>
#include <utility>

#include "base/background_thread.hpp"
#include "base/packed_settings.hpp"
#include "base/text.hpp"
#include "formats/stored_type.hpp"

namespace headrace::detail::net {
namespace {

enum class Vote : u32 { done, refused, failed };

// How much longer than its timeout a change may take, for the messages and the copies.
constexpr std::chrono::seconds vote_grace{5};

bool is_answer(const Envelope& envelope) {
  return envelope.kind == Kind::vote || envelope.kind == Kind::enacted;
}

}  // namespace

// Answers that come after their asker has given up are passed over.
void Changes::hear(const Envelope& envelope, std::span<const u8> data) {
  Message message{envelope, envelope.kind == Kind::vote && envelope.from != partition_.self
                                ? line_in(data)
                                : std::string(data.begin(), data.end())};
  const std::scoped_lock lock(mutex_);
  if (!is_answer(envelope) || open_.contains(envelope.index)) inbox_.push_back(std::move(message));
  news_.notify_all();
}

void Changes::post(u32 to, Envelope envelope, std::string data) {
  envelope.from = u8(partition_.self);
  if (to == partition_.self) {
    return hear(envelope, {reinterpret_cast<const u8*>(data.data()), data.size()});
  }
  const std::scoped_lock lock(mutex_);
  mail_.push_back({to, {envelope, std::move(data)}});
  has_mail_ = true;
}

// The first so many processes get it in one step, so a stop cannot fall between them.
void Changes::post_decision(u32 receivers, Envelope envelope) {
  envelope.from = u8(partition_.self);
  const std::scoped_lock lock(mutex_);
  for (u32 to = 0; to < receivers; ++to) {
    if (to != partition_.self) mail_.push_back({to, {envelope, ""}});
  }
  has_mail_ = true;
  if (partition_.self < receivers) inbox_.push_back({envelope, ""});
  news_.notify_all();
}

void Changes::send_mail() {
  std::unique_lock lock(mutex_);
  const auto mail = std::exchange(mail_, {});
  has_mail_ = false;
  lock.unlock();
  for (const auto& [to, message] : mail) mesh_.post(to, message.envelope, message.data);
}

void Changes::note_departures() {
  const std::scoped_lock lock(mutex_);
  if (!trouble_) trouble_ = mesh_.trouble();
  for (u32 process = 0; process < partition_.processes.size(); ++process) {
    if (!mesh_.is_there(process) && departed_.insert(process).second) news_.notify_all();
  }
}

void Changes::close() {
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  news_.notify_all();
}

std::optional<Changes::Message> Changes::await(Kind kind, std::optional<u32> from,
                                               std::optional<u64> number,
                                               Clock::time_point deadline) {
  const auto fits = [&](const Message& message) {
    const Envelope& heard = message.envelope;
    return heard.kind == kind && heard.from == from.value_or(heard.from) &&
           heard.index == number.value_or(heard.index);
  };
  std::unique_lock lock(mutex_);
  news_.wait_until(lock, deadline, [&] {
    return is_closed_ || (from && departed_.contains(*from)) || std::ranges::any_of(inbox_, fits);
  });
  const auto found = std::ranges::find_if(inbox_, fits);
  if (found == inbox_.end()) return {};
  Message message = std::move(*found);
  inbox_.erase(found);
  return message;
}

void Changes::serve(ParameterVersions& versions, RunState& run_state) noexcept try {
  while (const std::optional<Message> proposal = await(Kind::proposal, {}, {})) {
    vote_on(*proposal, versions, run_state);
  }
} catch (...) {
  run_state.fail(std::current_exception());
}

void Changes::vote_on(const Message& proposal, ParameterVersions& versions,
                      const RunState& run_state) {
  const u32 asker = proposal.envelope.from;
  const u64 number = proposal.envelope.index;
  std::optional<ParameterVersions::Draft> draft;
  Vote vote = Vote::done;
  std::string objection;
  try {
    StoredFields fields(proposal.data, [](auto&) { throw Error("cannot read these settings"); });
    const Duration timeout = std::max(Duration(fields.take<i64>()), Duration::zero());
    draft = versions.draft(unpacked_settings(std::string_view(proposal.data).substr(sizeof(i64))),
                           timeout, [&] { return run_state.halted || run_state.failed; });
  } catch (const std::exception& error) {
    vote = dynamic_cast<const InputError*>(&error) != nullptr ? Vote::refused : Vote::failed;
    objection = std::string(error.what()).substr(0, max_trouble_bytes);
  }
  post(asker, {Kind::vote, 0, 0, u32(vote), number, versions.last_superseded_in_use()}, objection);

  const std::optional<Message> decision = await(Kind::decision, asker, number);
  if (!draft || !decision || decision->envelope.flag == 0) return;
  const u64 version = versions.enact(std::move(*draft), decision->envelope.answered);
  post(asker, {Kind::enacted, 0, 0, 0, number, version});
}

// A stage that the planner adds behind another has that one's name, a blank and more.
std::string Changes::proposal_for(u32 process, SettingsByNode settings_by_node,
                                  Duration timeout) const {
  std::erase_if(settings_by_node, [&](const auto& entry) {
    const std::vector<Graph::Vertex>& vertices = partition_.graph.vertices;
    const auto node = std::ranges::find(vertices, split(entry.first, " ")[0], &Graph::Vertex::name);
    return process != partition_.self &&
           (node == vertices.end() ||
            std::ranges::count(node->processes, partition_.processes[process].name) == 0);
  });
  return stored(i64{timeout.count()}) + packed_settings(settings_by_node);
}

// A process that has left in good order has no more records to work on, and so no vote.
std::exception_ptr Changes::objection_in(u32 process, const std::optional<Message>& vote) {
  const std::scoped_lock lock(mutex_);
  if (trouble_) return std::make_exception_ptr(Error(*trouble_));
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

u64 Changes::set(ParameterVersions& versions, const SettingsByNode& settings_by_node,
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
  const u64 number = *open_.insert(++last_number_).first;
  lock.unlock();

  u32 asked = 0;
  u64 in_use = 0;
  std::exception_ptr objection;
  for (; asked < proposals.size() && !objection; ++asked) {
    post(asked, {Kind::proposal, 0, 0, 0, number}, std::move(proposals[asked]));
    const std::optional<Message> vote = await(Kind::vote, asked, number, due + vote_grace);
    in_use = std::max(in_use, vote ? vote->envelope.answered : never);
    objection = objection_in(asked, vote);
  }
  post_decision(asked, {Kind::decision, 0, 0, objection ? 0U : 1U, number, in_use});
  u64 version = 0;
  const Clock::time_point deadline = std::max(due, Clock::now()) + vote_grace;
  for (u32 process = 0; process < asked && !objection; ++process) {
    const std::optional<Message> enacted = await(Kind::enacted, process, number, deadline);
    if (enacted) version = enacted->envelope.answered;
  }

  lock.lock();
  open_.erase(number);
  std::erase_if(inbox_, [&](const Message& late) {
    return is_answer(late.envelope) && late.envelope.index == number;
  });
  if (objection) std::rethrow_exception(objection);
  if (version == 0) throw Error("the run has ended during the change");
  return version;
}

}  // namespace headrace::detail::net
