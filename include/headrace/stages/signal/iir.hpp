// The `iir` stage: a recursive filter of second-order sections, as `scipy.signal.sosfilt`.
#pragma once

#include <headrace/stage.hpp>
#include <headrace/stages/common/computed.hpp>
#include <headrace/stages/common/continuous.hpp>
#include <headrace/stages/common/flags.hpp>
#include <headrace/stages/signal/cascade.hpp>

namespace headrace {

// The settings that pick the stage.
struct IirForm : Continuous {
  enum class Direction : u8 { samples, records };

  Direction along = Direction::samples;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(along, {.name = "along",
                    .help = "Filter each row, or each element from record to record",
                    .choices = "samples|records",
                    .fixed = true});
    Continuous::parameters(declare);
  }
};

struct IirSettings : IirForm {
  static constexpr const char* help = "Filters with second-order sections, as scipy.signal.sosfilt";

  Array<double> sos;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(sos, {.name = "sos",
                  .help = "A row of b0, b1, b2, 1, a1, a2 for each section",
                  .min = -detail::largest,
                  .max = detail::largest});
    IirForm::parameters(declare);
  }

 protected:
  static constexpr u32 row_length = 6;
  static constexpr u32 most_sections = 256;
  static constexpr u64 most_states = 1U << 28;

  // For a stage that keeps the states of so many signals.
  HEADRACE_FN const char* check_sections(u32 signals) const {
    if (sos.size() == 0)
      return "needs `sos`; give rows of b0, b1, b2, 1, a1, a2, as SciPy's output=\"sos\" does";
    if (sos.size() % row_length != 0 || (sos.columns() != 0 && sos.columns() != row_length))
      return "`sos` does not have 6 numbers in each row; give b0, b1, b2, 1, a1, a2 for each "
             "section";
    if (sections() > most_sections) return "`sos` has too many rows; give at most 256 sections";
    for (u32 number = 0; number < sections(); ++number) {
      if (sos[number * row_length + 3] != 1)
        return "`sos` has a row whose fourth number, a0, is not 1; divide that row by it";
    }
    if (u64{signals} * sections() <= most_states) return nullptr;
    return "`sos` needs more than 2^28 states for these records; give fewer sections, or set "
           "`shape` to smaller records";
  }

  HEADRACE_FN u32 sections() const { return sos.size() / row_length; }

  HEADRACE_FN detail::Section section_at(u32 number) const {
    const double* row = sos.data() + number * row_length;
    return {row[0], row[1], row[2], row[4], row[5]};
  }
};

// Each row is a signal, and the two parts of a complex one are filtered apart.
struct Iir : IirSettings {
  HEADRACE_FN const char* check(u32 size) const {
    return check_sections(continuous ? rows_.of(size).rows : 0);
  }

  template <class Derive>
  void derive(Derive& /*derive*/, Shape input) {
    rows_ = detail::SignalRows(input);
  }

  HEADRACE_FN u64 operation_count(u32 size) const { return u64{size} * sections() * 16; }
  HEADRACE_FN u64 scratch_bytes(u32 size) const {
    return detail::CascadeMemory::scratch_bytes(size, sections());
  }
  HEADRACE_FN static u64 shared_bytes(u32 /*size*/) { return detail::CascadeMemory::shared_bytes; }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<detail::Computed<Sample>> out,
                       Scratch& scratch, SharedMemory& shared) const {
    filter(team, in, out, nullptr, true, scratch, shared);
  }

 protected:
  // False, with the result flagged, if that is not finite. It ends with a barrier.
  template <class Team, class Sample>
  HEADRACE_FN bool filter(Team team, In<Sample> in, Out<detail::Computed<Sample>> out,
                          detail::Delays* kept, bool is_at_rest, Scratch& scratch,
                          SharedMemory& shared) const {
    using namespace detail;
    constexpr u32 parts = parts_in<Sample>;
    const Shape shape = rows_.of(in.size());
    const auto place = [columns = shape.columns](u32 signal, u32 index) {
      return (signal / parts * columns + index) * parts + signal % parts;
    };
    u32 faults = 0;
    Cascade<Team>(team, {shape.rows * parts, shape.columns}, sections(), kept, is_at_rest, scratch,
                  shared)
        .filter([this](u32 number) { return section_at(number); },
                [place, from = as_parts(in.data())](u32 signal, u32 index) {
                  return from[place(signal, index)];
                },
                [place, to = as_parts(out.data()), &faults](u32 signal, u32 index, double value) {
                  faults |= store_output(to[place(signal, index)], value);
                });
    return !flag_faults(team, out, faults);
  }

  detail::SignalRows rows_;
};

struct ContinuousIir : Iir {
  // A `Delays` for each section, of each part of each row.
  HEADRACE_FN u32 kept_size(u32 size) const { return 2 * rows_.of(size).rows * sections(); }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<detail::Computed<Sample>> out,
                       Kept<detail::Widened<Sample>> kept, detail::StreamState& stored,
                       Scratch& scratch, SharedMemory& shared) const {
    using namespace detail;
    const StreamState stream = stored.resumed(in.flags());
    out.flag(stream.flags());
    const bool is_sound = filter(team, in, out, reinterpret_cast<Delays*>(kept.data()),
                                 stream.position() == 0, scratch, shared) &&
                          (in.flags() & RecordFlag::incomplete) == 0;
    stored.store(team, is_sound ? stream.after(in.size(), 0, 0) : StreamState::spoilt());
  }
};

// Each element is a signal, with one sample in each record.
struct IirAlongRecords : IirSettings {
  // Refuses records whose count varies.
  static constexpr u32 min_samples = 1;
  static constexpr u32 own_flags = detail::sample_flags;

  HEADRACE_FN const char* check(u32 size) const { return check_sections(size); }
  HEADRACE_FN u64 operation_count(u32 size) const { return u64{size} * sections() * 16; }

  // The last outputs, and then all first and all second delays of each section in turn.
  HEADRACE_FN u32 kept_size(u32 size) const { return (1 + 2 * sections()) * size; }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<detail::Computed<Sample>> out,
                       Kept<detail::Widened<Sample>> kept, detail::StreamState& stored) const {
    using namespace detail;
    // Unless told otherwise, a loop goes on from where it was after a lost or faulty record, since
    // a step would move its actuator.
    const StreamState stream = stored.resumed(continuous ? in.flags() : 0);
    const u32 flags = merged_flags(team, doubts_about_record(team, in));
    out.flag(flags | stream.flags());
    const u32 size = in.size() * parts_in<Sample>;
    double* states = as_parts(kept.data());
    Real<Sample>* to = as_parts(out.data());
    if (stream.position() == 0) [[unlikely]] {
      for (const u32 i : team.indices(kept.size())) kept[i] = 0;
      team.sync();
    }
    if (((flags | in.flags()) & (RecordFlag::has_nan | RecordFlag::incomplete)) != 0) [[unlikely]] {
      for (const u32 i : team.indices(size)) to[i] = Real<Sample>(states[i]);
      return stored.store(team, continuous ? StreamState::spoilt() : stream);
    }
    u32 faults = 0;
    vectorised([&] { faults = step(team, as_parts(in.data()), size, states, to); });
    stored.store(team,
                 flag_faults(team, out, faults) ? StreamState::spoilt() : stream.after(1, 0, 0));
  }

 private:
  // The flags that this member's samples earn. An infinity is as useless as NaN.
  template <class Team, class Sample>
  HEADRACE_FN static u32 doubts_about_record(Team team, In<Sample> in) {
    if (is_integer<Sample> && in.full_scale() == 0) return 0;
    const u32 doubts = detail::doubts_among<Sample>(team, reinterpret_cast<const u8*>(in.data()),
                                                    in.size(), detail::scale_of(in));
    return is_integer<Sample> || doubts == 0 ? doubts : RecordFlag::has_nan;
  }

  // A CPU takes a stretch of elements through each section, so that its loops vectorise.
  template <class Team, class Part, class Real>
  HEADRACE_FN u32 step(Team team, const Part* from, u32 size, double* states, Real* to) const {
    constexpr u32 stretch = detail::gpu_code ? 1 : 256;
    u32 faults = 0;
    HEADRACE_ROLLED
    for (const u32 number : team.indices(divide_up(size, stretch))) {
      const u64 first = number * stretch;
      const u64 count = stretch == 1 ? 1 : lesser<u64>(stretch, size - first);
      double values[stretch];
      for (u64 i = 0; i < count; ++i) values[i] = from[first + i];
      double* firsts = states + size + first;
      HEADRACE_ROLLED
      for (u32 s = 0; s < sections(); ++s, firsts += 2 * u64{size}) {
        const detail::Section section = section_at(s);
        for (u64 i = 0; i < count; ++i) {
          detail::Delays delays{firsts[i], firsts[size + i]};
          values[i] = section.step(values[i], delays);
          firsts[i] = delays.first;
          firsts[size + i] = delays.second;
        }
      }
      for (u64 i = 0; i < count; ++i) {
        states[first + i] = values[i];
        faults |= detail::store_output(to[first + i], values[i]);
      }
    }
    return faults;
  }
};

}  // namespace headrace
