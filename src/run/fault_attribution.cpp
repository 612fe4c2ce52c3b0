// Keeps the process's list of GPU runs, and words the error for a fault.
#include "run/fault_attribution.hpp"

#include <mutex>

#include "backend/executor.hpp"
#include "base/text.hpp"

namespace headrace::detail {
namespace {

// The process's runs on a GPU. A child of `fork` has none, so it never takes the mutex.
struct GpuRuns {
  std::mutex mutex;
  std::vector<FaultAttribution*> runs;
};

// Never destroyed: a run may still be ending while the process exits.
GpuRuns& gpu_runs() {
  static auto* const all = new GpuRuns;
  return *all;
}

}  // namespace

FaultAttribution::FaultAttribution(std::string name, std::shared_ptr<const PlanLayout> layout,
                                   HostCounters host_counters)
    : name_(std::move(name)), layout_(std::move(layout)), host_counters_(std::move(host_counters)) {
  if (layout_->plan.gpus() == 0) return;
  const std::scoped_lock lock(gpu_runs().mutex);
  gpu_runs().runs.push_back(this);
}

void FaultAttribution::rule_out() const {
  if (layout_->plan.gpus() == 0) return;
  const std::scoped_lock lock(gpu_runs().mutex);
  std::erase(gpu_runs().runs, this);
}

FaultAttribution::Candidate FaultAttribution::candidate(u32 role) const {
  return {this, name_, layout_->plan.name_of(layout_->plan.roles[role])};
}

void FaultAttribution::blame(u32 role) const {
  if (!layout_->plan.roles[role].on_gpu()) return;
  const std::scoped_lock lock(gpu_runs().mutex);
  for (FaultAttribution* run : gpu_runs().runs) {
    if (!run->diagnosis_) run->diagnosis_ = {Diagnosis::Kind::never_returned, {candidate(role)}};
  }
}

void FaultAttribution::add_users_stages(Diagnosis& diagnosis) const {
  const Plan& plan = layout_->plan;
  const RecordAccounting accounting = host_counters_.accounting(*layout_);
  for (u32 role = 0; role < plan.roles.size(); ++role) {
    if (plan.roles[role].home() == 0 || !plan.has_users_stage(plan.roles[role])) continue;
    const bool has_record = accounting.ready_for(role) != 0 && !accounting.full_reader(role);
    if (has_record || diagnosis.kind == Diagnosis::Kind::was_idle) {
      diagnosis.candidates.push_back(candidate(role));
    }
  }
}

std::exception_ptr FaultAttribution::explain(const std::exception_ptr& error) try {
  std::rethrow_exception(error);
} catch (const DeviceFault& fault) {
  const std::scoped_lock lock(gpu_runs().mutex);
  if (!diagnosis_) {
    // A GPU reports a bad store late, when its record may already be answered. So if no user's
    // stage has a record, the idle ones are named.
    Diagnosis diagnosis;
    for (const auto kind : {Diagnosis::Kind::had_a_record, Diagnosis::Kind::was_idle}) {
      diagnosis.kind = kind;
      for (FaultAttribution* run : gpu_runs().runs) {
        if (!run->diagnosis_) run->add_users_stages(diagnosis);
      }
      if (!diagnosis.candidates.empty()) break;
    }
    diagnosis_ = diagnosis;
    for (FaultAttribution* run : gpu_runs().runs) {
      if (!run->diagnosis_) run->diagnosis_ = diagnosis;
    }
  }

  std::vector<std::string> names;
  for (const Candidate& each : diagnosis_->candidates) {
    const std::string run = " of another run" + (each.run_name.empty() ? "" : ", " + each.run_name);
    names.push_back(each.stage + (each.run == this ? "" : run));
  }
  std::string text = "a kernel has faulted: " + std::string(fault.reason.what()) + ". ";
  if (diagnosis_->kind == Diagnosis::Kind::never_returned) {
    text = "never returned, so its kernel was ended, and this run's with it. ";
  } else if (names.empty()) {
    text +=
        "No stage of your own is on the GPU, so check the process's other kernels, and that "
        "registered memory was not freed. ";
  } else {
    text +=
        diagnosis_->kind == Diagnosis::Kind::had_a_record
            ? "Check that stage's indices, and its scratch_bytes. "
            : "That stage had no record left; check its indices, and the process's other kernels. ";
  }
  return std::make_exception_ptr(
      Error((names.empty() ? "" : joined(names, " or ") + ": ") + text + DeviceFault::advice));
} catch (...) {
  return error;
}

}  // namespace headrace::detail
