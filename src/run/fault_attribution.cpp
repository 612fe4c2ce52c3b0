#include "run/fault_attribution.hpp"

#include <mutex>

#include "backend/backend.hpp"
#include "base/text.hpp"

namespace headrace::detail {
namespace {

// The process's runs on a GPU. A child of `fork` has none, so it never takes the mutex.
struct Suspects {
  std::mutex mutex;
  std::vector<FaultAttribution*> runs;
};

// Never destroyed: a run may still be ending while the process exits.
Suspects& suspects() {
  static auto* const all = new Suspects;
  return *all;
}

}  // namespace

FaultAttribution::FaultAttribution(std::string name, std::shared_ptr<const PlanLayout> layout,
                                   HostCounters host_counters)
    : name_(std::move(name)), layout_(std::move(layout)), host_counters_(std::move(host_counters)) {
  if (layout_->plan.grids() == 0) return;
  const std::scoped_lock lock(suspects().mutex);
  suspects().runs.push_back(this);
}

void FaultAttribution::acquit() const {
  if (layout_->plan.grids() == 0) return;
  const std::scoped_lock lock(suspects().mutex);
  std::erase(suspects().runs, this);
}

FaultAttribution::Culprit FaultAttribution::culprit(u32 role) const {
  return {this, name_, layout_->plan.name_of(layout_->plan.roles[role])};
}

void FaultAttribution::convict(u32 role) const {
  if (!layout_->plan.roles[role].on_gpu()) return;
  const std::scoped_lock lock(suspects().mutex);
  for (FaultAttribution* run : suspects().runs) {
    if (!run->verdict_) run->verdict_ = {Verdict::Kind::never_returned, {culprit(role)}};
  }
}

void FaultAttribution::add_users_stages(Verdict& verdict) const {
  const Plan& plan = layout_->plan;
  const RecordAccounting accounting = host_counters_.accounting(*layout_);
  for (u32 role = 0; role < plan.roles.size(); ++role) {
    if (!plan.roles[role].on_gpu() || !plan.has_users_stage(plan.roles[role])) continue;
    const bool has_record = accounting.ready_for(role) != 0 && !accounting.full_reader(role);
    if (has_record || verdict.kind == Verdict::Kind::was_idle) {
      verdict.culprits.push_back(culprit(role));
    }
  }
}

std::exception_ptr FaultAttribution::explain(const std::exception_ptr& error) try {
  std::rethrow_exception(error);
} catch (const DeviceFault& fault) {
  const std::scoped_lock lock(suspects().mutex);
  if (!verdict_) {
    // A GPU reports a bad store late, when its record may have been answered.
    Verdict verdict;
    for (const auto kind : {Verdict::Kind::had_a_record, Verdict::Kind::was_idle}) {
      verdict.kind = kind;
      for (FaultAttribution* run : suspects().runs) {
        if (!run->verdict_) run->add_users_stages(verdict);
      }
      if (!verdict.culprits.empty()) break;
    }
    verdict_ = verdict;
    for (FaultAttribution* run : suspects().runs) {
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
