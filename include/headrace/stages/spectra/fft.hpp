// The `fft` stage: the discrete Fourier transform along a record's last axis, or its last two.
#pragma once

#include <headrace/stages/common/signal_rows.hpp>
#include <headrace/stages/frames/rows.hpp>
#include <headrace/stages/spectra/fft_ends.hpp>

namespace headrace {

// Bits that say which steps an `fft` takes. A GPU's kernel has only those of its node.
struct FftForm {
  static constexpr u32 inverse = 1;
  static constexpr u32 gives_reals = 2;
  static constexpr u32 paired =
      4;  // real values go in pairs through a transform of half the length
  static constexpr u32 two_axes = 8;
  static constexpr u32 magnitude = 16;
  static constexpr u32 any = 32;  // the others are known only at run time
};

struct FftSettings {
  static constexpr const char* help =
      "Gives the Fourier transform: NumPy's rfft of reals, and its fft of complex values";

  enum class Output : u8 { complex, power, magnitude };

  bool inverse = false;
  u32 length = 0;
  u32 axes = 1;
  Output output = Output::complex;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(inverse, {.name = "inverse",
                      .help = "Transform back: to complex values, or with a length to reals",
                      .fixed = true});
    declare(length, {.name = "length",
                     .help = "Cut each signal to this many samples, or pad it with zeros",
                     .unit = "samples",
                     .min = 1,
                     .max = 1U << 24,
                     .fixed = true});
    declare(axes, {.name = "axes",
                   .help = "Along the last axis, or the last two",
                   .min = 1,
                   .max = 2,
                   .fixed = true});
    declare(output, {.name = "output",
                     .help = "Each bin, its squared magnitude, or its magnitude",
                     .choices = "complex|power|magnitude",
                     .fixed = true});
  }

  HEADRACE_FN u32 points(u32 columns) const { return length != 0 ? length : columns; }
  HEADRACE_FN bool gives_reals() const { return inverse && length != 0; }

  HEADRACE_FN u32 form_for(bool is_real, u32 columns) const {
    const u32 n = points(columns);
    const bool has_pairs = is_real && !inverse && lesser(n, columns) % 2 == 0;
    return (inverse ? FftForm::inverse : 0) | (gives_reals() ? FftForm::gives_reals : 0) |
           (n % 2 == 0 && (has_pairs || gives_reals()) ? FftForm::paired : 0) |
           (axes == 2 ? FftForm::two_axes : 0) |
           (output == Output::magnitude ? FftForm::magnitude : 0);
  }

  // The lengths of the transforms down the columns, which is 1 if there is none, and along the
  // rows.
  HEADRACE_FN Shape transforms_for(bool is_real, Axes in) const {
    const u32 columns = in.shape().columns;
    const bool is_paired = (form_for(is_real, columns) & FftForm::paired) != 0;
    return {axes == 2 ? in[in.count - 2] : 1, points(columns) / (is_paired ? 2 : 1)};
  }
};

// `Input` is the real or complex type that holds the samples. The two transforms are of
// transform.hpp.
template <class Input, class Result, class AlongRows, class DownColumns, u32 Form>
struct Fft : FftSettings {
  template <class Derive>
  void derive(Derive& derive, Axes in) {
    const Shape lengths = transforms_for(!is_complex<Input>, in);
    shape_ = in.shape();
    form_ = form_for(!is_complex<Input>, shape_.columns);
    along_rows_.derive(derive, lengths.columns, Lie::along, shape_.rows);
    if (axes == 2) down_columns_.derive(derive, lengths.rows, Lie::across, shape_.columns);
    if (!has(FftForm::paired)) return;
    const u32 count = inverse ? lengths.columns : lengths.columns / 2 + 1;
    Value* turns = derive(turns_, count);
    for (u64 k = 0; k < count; ++k)
      turns[k] = detail::fourier::root_of_unity<Real>(2 * k + lengths.columns, 4 * lengths.columns);
  }

  HEADRACE_FN Axes output_axes(Axes in) const { return detail::with_columns(in, result_columns()); }

  u64 operation_count(u32 /*size*/) const {
    const u64 down = axes == 2 ? down_columns_.points(columns_in(shape_)) : 0;
    return AlongRows::operations_for(along_rows_.points(shape_.rows) + down);
  }
  u64 scratch_bytes(u32 /*size*/) const { return scratch_for(shape_); }
  u64 shared_bytes(u32 /*size*/) const { return shared_for(shape_); }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<Result> out, Shape shape, Scratch& scratch,
                       SharedMemory& shared) const {
    transform(team, in.data(), shape, out.data(), scratch, shared);
  }

  HEADRACE_FN u32 signal_length() const {
    return along_rows_.length() * (has(FftForm::paired) ? 2 : 1);
  }

  template <class Team, class Sample>
  HEADRACE_FN void transform(Team team, const Sample* samples, Shape in, Result* results,
                             Scratch& scratch, SharedMemory shared) const {
    const Work<Team> work{team, in, scratch, shared};
    const Real scale = has(FftForm::inverse) ? 1 / (Real(signal_length()) * Real(frame_rows())) : 1;
    const Value scales{scale, has(FftForm::inverse) ? -scale : scale};
    if constexpr (is_complex<Result>) {
      to_bins(work, samples,
              detail::fourier::ResultRows<Result>{results, result_columns(), scales});
    } else {
      when<FftForm::gives_reals>([&](auto gives_reals) {
        if constexpr (decltype(gives_reals){} != 0) {
          to_reals(work, samples, results, scale);
        } else {
          when<FftForm::magnitude>([&](auto is_magnitude) {
            using Sink = detail::fourier::ResultRows<Result, decltype(is_magnitude){} != 0>;
            to_bins(work, samples, Sink{results, result_columns(), scales});
          });
        }
      });
    }
  }

 protected:
  u64 scratch_for(Shape in) const {
    const bool unpairs = has(FftForm::paired) && !inverse;
    const u64 bytes = along_rows_.scratch_bytes(in.rows) +
                      Scratch::bytes<Value>(unpairs ? u64{in.rows} * along_rows_.length() : 0);
    if (axes == 1) return bytes;
    return bytes + Scratch::bytes<Value>(u64{in.rows} * frame_of(in).columns) +
           down_columns_.scratch_bytes(columns_in(in));
  }

  u64 shared_for(Shape in) const {
    return greater(along_rows_.shared_bytes(in.rows),
                   axes == 2 ? down_columns_.shared_bytes(columns_in(in)) : 0);
  }

  // The rows that are transformed together.
  HEADRACE_FN u32 frame_rows() const { return down_columns_.length(); }

 private:
  using Real = RealOf<Input>;
  using Value = Complex<Real>;
  using Lie = detail::fourier::Lie;
  using Stored = detail::fourier::ResultRows<Value>;
  template <class Sample>
  using Samples = detail::fourier::SampleRows<Real, Sample>;

  template <class Team>
  struct Work {
    Team team;
    Shape in;
    Scratch& scratch;
    SharedMemory shared;
  };

  HEADRACE_FN bool has(u32 bit) const { return ((Form == FftForm::any ? form_ : Form) & bit) != 0; }

  // Calls `use` with a constant that is 0 unless the form has that bit.
  template <u32 Bit, class Use>
  HEADRACE_FN void when(Use use) const {
    if constexpr (Form == FftForm::any) {
      if (has(Bit)) return use(detail::Constant<Bit>{});
    }
    use(detail::Constant<(Form & Bit)>{});
  }

  HEADRACE_FN u32 result_columns() const {
    return is_complex<Input> || has(FftForm::inverse) ? signal_length() : signal_length() / 2 + 1;
  }

  // Of the values whose columns are transformed.
  HEADRACE_FN Shape frame_of(Shape in) const {
    return {frame_rows(), has(FftForm::gives_reals) ? in.columns : result_columns()};
  }
  HEADRACE_FN u32 columns_in(Shape in) const {
    return in.rows / frame_rows() * frame_of(in).columns;
  }

  template <class Team, class Sample, class Sink>
  HEADRACE_FN void to_bins(const Work<Team>& work, const Sample* samples, Sink sink) const {
    when<FftForm::two_axes>([&](auto has_two_axes) {
      if constexpr (decltype(has_two_axes){} != 0) {
        const u32 bins = result_columns();
        Value* between = work.scratch.template take<Value>(u64{work.in.rows} * bins);
        rows_to_bins(work, samples, Stored{between, bins, {1, 1}});
        work.team.sync();
        transform_columns(work, Samples<Value>{between, bins, 1}, sink);
      } else {
        rows_to_bins(work, samples, sink);
      }
    });
  }

  template <class Team, class Sample>
  HEADRACE_FN void to_reals(const Work<Team>& work, const Sample* bins, Real* results,
                            Real scale) const {
    const u32 columns = work.in.columns;
    when<FftForm::two_axes>([&](auto has_two_axes) {
      if constexpr (decltype(has_two_axes){} != 0) {
        Value* between = work.scratch.template take<Value>(work.in.size());
        transform_columns(work, Samples<Sample>{bins, columns, -1},
                          Stored{between, columns, {1, -1}});
        work.team.sync();
        rows_to_reals(work, Samples<Value>{between, columns, 1}, results, scale);
      } else {
        rows_to_reals(work, Samples<Sample>{bins, columns, 1}, results, scale);
      }
    });
  }

  template <class Team, class Source, class Sink>
  HEADRACE_FN void transform_rows(const Work<Team>& work, u32 filled, u32 kept, Source source,
                                  Sink sink) const {
    along_rows_.template run<Lie::along>(work.team, {work.in.rows, filled, kept}, source, sink,
                                         work.scratch, work.shared);
  }

  template <class Team, class Source, class Sink>
  HEADRACE_FN void transform_columns(const Work<Team>& work, Source source, Sink sink) const {
    using detail::fourier::ColumnsOf;
    const Shape frame = frame_of(work.in);
    down_columns_.template run<Lie::across>(
        work.team, {columns_in(work.in), frame.rows, frame.rows}, ColumnsOf<Source>{source, frame},
        ColumnsOf<Sink>{sink, frame}, work.scratch, work.shared);
  }

  template <class Team, class Sample, class Sink>
  HEADRACE_FN void rows_to_bins(const Work<Team>& work, const Sample* samples, Sink sink) const {
    const u32 filled = lesser(work.in.columns, signal_length());
    when<is_complex<Sample> ? 0 : FftForm::paired>([&](auto is_paired) {
      if constexpr (decltype(is_paired){} != 0) {
        const u32 pairs = along_rows_.length();
        Value* transformed = work.scratch.template take<Value>(u64{work.in.rows} * pairs);
        transform_rows(work, filled / 2, pairs,
                       detail::fourier::PairedRows<Real, Sample>{samples, work.in.columns},
                       detail::fourier::StoredRows<Real>{transformed, pairs});
        work.team.sync();
        detail::fourier::unpair(work.team, work.in.rows, pairs, transformed, turns_.data(), sink);
      } else {
        const Real sign = has(FftForm::inverse) ? -1 : 1;
        transform_rows(work, filled, result_columns(),
                       Samples<Sample>{samples, work.in.columns, sign}, sink);
      }
    });
  }

  template <class Team, class Sample>
  HEADRACE_FN void rows_to_reals(const Work<Team>& work, Samples<Sample> bins, Real* results,
                                 Real scale) const {
    const u32 n = along_rows_.length();
    when<FftForm::paired>([&](auto is_paired) {
      constexpr bool has_pairs = decltype(is_paired){} != 0;
      const detail::fourier::HalfSpectra<Real, Sample, has_pairs> source{bins, n, turns_.data()};
      if constexpr (has_pairs) {
        transform_rows(work, n, n, source,
                       Stored{reinterpret_cast<Value*>(results), n, {scale, -scale}});
      } else {
        transform_rows(work, n, n, source, detail::fourier::RealRows<Real>{results, n, scale});
      }
    });
  }

  AlongRows along_rows_;
  DownColumns down_columns_;
  Array<Value> turns_;  // see `unpair`
  Shape shape_;
  u32 form_ = 0;
};

// The same for a record of several signals, which lanes can share.
template <class Input, class Result, class AlongRows, class DownColumns, u32 Form>
struct FftOfEach : Fft<Input, Result, AlongRows, DownColumns, Form> {
  HEADRACE_FN u32 items(Shape in) const { return in.rows / this->frame_rows(); }
  HEADRACE_FN Range reads(Part part) const {
    const u32 each = this->frame_rows() * part.shape.columns;
    return {part.items.first * each, (part.items.last + 1) * each - 1};
  }

  u64 scratch_bytes(Part part) const { return this->scratch_for(shape_of(part)); }
  u64 shared_bytes(Part part) const { return this->shared_for(shape_of(part)); }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<Result> out, Part part, Scratch& scratch,
                       SharedMemory& shared) const {
    this->transform(team, detail::address_in(in, reads(part).first), shape_of(part), out.data(),
                    scratch, shared);
  }

 private:
  HEADRACE_FN Shape shape_of(Part part) const {
    return {part.items.size() * this->frame_rows(), part.shape.columns};
  }
};

}  // namespace headrace
