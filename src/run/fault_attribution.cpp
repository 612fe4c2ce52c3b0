#include "run/fault_attribution.hpp"

#include <mutex>

#include "backend/backend.hpp"
#include "base/text.hpp"

namespace headrace::detail {
namespace {

// The process's runs on a GPU. A child of `fork` has none, so it never takes the mutex.
struct Suspects {
  std::mutex mutex;
  std::vector<Suspect*> runs;
};

// Never destroyed: a run may still be ending while the process exits.
Suspects& suspects() {
  static auto* const all = new Suspects;
  return *all;
}

}  // namespace

Suspect::Suspect(std::string name, std::shared_ptr<const Rig> rig, Books books)
    : name_(std::move(name)), rig_(std::move(rig)), books_(std::move(books)) {
  if (rig_->plan.grids() == 0) return;
  const std::scoped_lock lock(suspects().mutex);
  suspects().runs.push_back(this);
}

void Suspect::acquit() const {
  if (rig_->plan.grids() == 0) return;
  const std::scoped_lock lock(suspects().mutex);
  std::erase(suspects().runs, this);
}

Suspect::Culprit Suspect::culprit(u32 role) const {
  return {this, name_, rig_->plan.name_of(rig_->plan.roles[role])};
}

void Suspect::convict(u32 role) const {
  if (!rig_->plan.roles[role].on_gpu()) return;
  const std::scoped_lock lock(suspects().mutex);
  for (Suspect* run : suspects().runs) {
    if (!run->verdict_) run->verdict_ = {Verdict::Kind::never_returned, {culprit(role)}};
  }
}

void Suspect::add_users_stages(Verdict& verdict) const {
  const Plan& plan = rig_->plan;
  const Accounts accounts = books_.accounts(*rig_);
  for (u32 role = 0; role < plan.roles.size(); ++role) {
    if (!plan.roles[role].on_gpu() || !plan.has_users_stage(plan.roles[role])) continue;
    const bool has_record = accounts.ready_for(role) != 0 && !accounts.full_reader(role);
    if (has_record || verdict.kind == Verdict::Kind::was_idle) {
      verdict.culprits.push_back(culprit(role));
    }
  }
}

std::exception_ptr Suspect::explain(const std::exception_ptr& error) try {
  std::rethrow_exception(error);
} catch (const DeviceFault& fault) {
  const std::scoped_lock lock(suspects().mutex);
  if (!verdict_) {
    // A GPU reports a bad store late, when its record may have been answered.
    Verdict verdict;
    for (const auto kind : {Verdict::Kind::had_a_record, Verdict::Kind::was_idle}) {
      verdict.kind = kind;
      for (Suspect* run : suspects().runs) {
        if (!run->verdict_) run->add_users_stages(verdict);
      }
      if (!verdict.culprits.empty()) break;
    }
    verdict_ = verdict;
    for (Suspect* run : suspects().runs) {
      if (!run->verdict_) run->verdict_ = verdict;
    }
  }

  std::vector<std::string> names;
  for (const Culprit& each : verdict_->culprits) {
    const std::string run = " of another run" + (each.run_name.empty() ? "" : ", " + each.run_name);
    names.push_back(each.stage + (each.run == this ? "" : run));
  }
  std::string text = "a kernel has faulted: " + std::string(fault.reason.what()) + ". ";
  if (verdict_->kind == Verdict::Kind::never_returned) {
    text = "never returned, so its kernel was ended, and this run's with it. ";
  } else if (names.empty()) {
    text +=
        "No stage of your own is on the GPU, so check the process's other kernels, and that "
        "registered memory was not freed. ";
  } else {
    text +=
        verdict_->kind == Verdict::Kind::had_a_record
            ? "Check that stage's indices, and its scratch_bytes. "
            : "That stage had no record left; check its indices, and the process's other kernels. ";
  }
  return std::make_exception_ptr(
      Error((names.empty() ? "" : joined(names, " or ") + ": ") + text + DeviceFault::advice));
} catch (...) {
  return error;
}

}  // namespace headrace::detail
