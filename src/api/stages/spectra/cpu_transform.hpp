// Forward Fourier transforms of any length on the CPU, with the calls of the GPU's `Transform`. A
// vector's lanes work on several signals, or on several rows or columns of one that is taken as a
// table. Only the loops that read the source and write the sink are compiled for each stage.
#pragma once

#include <headrace/detail/engine/cpu_stage_code.hpp>
#include <headrace/stages/spectra/transform.hpp>
#include <optional>
#include <string>

namespace headrace::detail::fourier {

// Empty if the length is too great.
std::optional<TransformPlan> plan_for(u32 length, u32 value_bytes);

// The name of the GPU's transform. Throws `InputError`, which names `node`, if there is none.
std::string transform_type(const std::string& node, u32 length, Dtype real);

template <class Real>
struct Lanes {
  static constexpr u32 width = 32 / sizeof(Real);

  Real re[width];
  Real im[width];
};

// The values that the first `lanes` of some `Lanes` stand for. The next lane has the next signal if
// they lie across, and otherwise the next index. The next row's index is greater by `step`.
struct Patch {
  u32 signal;
  u32 index;
  u32 step;
  u32 rows;
  u32 lanes;
  Lie lie;
};

// The two ends of a transform, with their types erased.
template <class Real>
struct PatchSource {
  void (*fill)(const void* source, const Patch& patch, Lanes<Real>* rows);
  const void* source;
};
template <class Real>
struct PatchSink {
  void (*drain)(const void* sink, const Patch& patch, const Lanes<Real>* rows);
  const void* sink;
};

// Calls `use(row, lanes, signal_step, index_step)` for each row. The usual numbers for the ends of
// signals that lie so come as constants.
template <u32 Width, Lie Signals, class Use>
void each_row_of(const Patch& patch, Use use) {
  constexpr u32 across = Signals == Lie::across ? 1 : 0;
  if (patch.lanes == Width && patch.lie == Signals) {
    for (u64 row = 0; row < patch.rows; ++row)
      use(row, Constant<Width>{}, Constant<across>{}, Constant<1 - across>{});
    return;
  }
  const u32 signal_step = patch.lie == Lie::across ? 1 : 0;
  for (u64 row = 0; row < patch.rows; ++row) use(row, patch.lanes, signal_step, 1 - signal_step);
}

// Lanes that the patch lacks become zeros.
template <class Real, Lie Signals, class Source>
void fill_patch(const void* erased, const Patch& given, Lanes<Real>* __restrict rows) {
  const Source source = *static_cast<const Source*>(erased);
  const Patch patch = given;
  each_row_of<Lanes<Real>::width, Signals>(
      patch, [&](u64 row, auto lanes, auto signal_step, auto index_step) {
        Lanes<Real>& values = rows[row];
        if (lanes < Lanes<Real>::width) values = {};
        for (u64 lane = 0; lane < lanes; ++lane) {
          const Complex<Real> z = source(patch.signal + u32(lane) * signal_step,
                                         patch.index + row * patch.step + lane * index_step);
          values.re[lane] = z.re;
          values.im[lane] = z.im;
        }
      });
}

template <class Real, Lie Signals, class Sink>
void drain_patch(const void* erased, const Patch& given, const Lanes<Real>* __restrict rows) {
  const Sink sink = *static_cast<const Sink*>(erased);
  const Patch patch = given;
  each_row_of<Lanes<Real>::width, Signals>(
      patch, [&](u64 row, auto lanes, auto signal_step, auto index_step) {
        for (u64 lane = 0; lane < lanes; ++lane) {
          sink(patch.signal + u32(lane) * signal_step,
               patch.index + row * patch.step + lane * index_step,
               Complex<Real>{rows[row].re[lane], rows[row].im[lane]});
        }
      });
}

template <class Real>
class CpuTransform : public TransformTables<Real> {
 public:
  // Makes the tables of both processors, for records of about `count` signals that lie so.
  void derive(Derive& derive, u32 length, Lie signals, u32 count);
  void derive_for_cpu(Derive& derive, u32 length, u32 padded, Lie signals, u32 count);

  // For a table that is made at set-up. It works in float64.
  static void in_place(Complex<Real>* signal, u32 length);

  u32 length() const { return this->plan.length; }

  // These are for either processor.
  u64 scratch_bytes(u32 count) const;
  u64 shared_bytes(u32 count) const;
  u64 points(u32 count) const {
    return u64{count} * this->plan.padded() * (this->plan.convolves() ? 2 : 1);
  }
  // One block transforms a few thousand points before several could have met.
  static u64 operations_for(u64 points) { return points * (points <= 8192 ? 16 : 64); }

  template <Lie Signals, class Source, class Sink>
  void run(const HostTeam& team, Batch batch, Source source, Sink sink, Scratch& scratch,
           SharedMemory shared) const {
    run_erased(team, batch, {fill_patch<Real, Signals, Source>, &source},
               {drain_patch<Real, Signals, Sink>, &sink}, scratch, shared);
  }

 private:
  void run_erased(const HostTeam& team, Batch batch, PatchSource<Real> source, PatchSink<Real> sink,
                  Scratch& scratch, SharedMemory shared) const;
};

}  // namespace headrace::detail::fourier
