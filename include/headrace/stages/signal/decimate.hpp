// The `decimate` stage: lowers the sample rate, by picking or by averaging.
#pragma once

#include <headrace/stage.hpp>
#include <headrace/stages/common/bins.hpp>
#include <headrace/stages/common/computed.hpp>
#include <headrace/stages/common/continuous.hpp>

namespace headrace {

// `method` sets the output's type, so each has a stage of its own.
struct DecimateSettings : Continuous {
  static constexpr const char* help = "Gives one sample for each group of several";

  enum class Method : u8 { pick, mean };

  u32 factor = 2;
  Method method = Method::pick;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(factor, {.name = "factor",
                     .help = "The length of a group",
                     .unit = "samples",
                     .min = 1,
                     .max = 1U << 28,
                     .fixed = true});
    declare(method, {.name = "method",
                     .help = "Give each group's first sample, or its mean",
                     .choices = "pick|mean",
                     .fixed = true});
    Continuous::parameters(declare);
  }

  HEADRACE_FN u32 output_size(u32 size) const { return divide_up(size, factor); }

 protected:
  // How many samples the group that earlier records have begun still lacks. 0 if there is none.
  HEADRACE_FN u32 rest_of_group(const detail::StreamState& stream) const {
    const auto begun = u32(stream.position() % factor);
    return begun == 0 ? 0 : factor - begun;
  }
};

struct DecimateByPick : DecimateSettings {
  HEADRACE_FN static u32 output_full_scale(u32 input) { return input; }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<Sample> out) const {
    detail::pick_every(team, factor, in.data(), out);
  }
};

// The continuous stages are for records that do not end where groups do, so their count varies.
struct ContinuousDecimateByPick : DecimateByPick {
  HEADRACE_FN u32 max_output_size(u32 size) const { return output_size(size); }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<Sample> out,
                       detail::StreamState& stored) const {
    const detail::StreamState stream = stored.resumed(in.flags());
    team.sync();
    stored.store(team, stream.after(in.size(), 0, 0));
    const u32 passed = lesser(rest_of_group(stream), in.size());
    out.resize(output_size(in.size() - passed));
    detail::pick_every(team, factor, in.data() + passed, out);
  }
};

struct DecimateByMean : DecimateSettings {
  // The factor of 2 covers a second call of `give_means`, and the two parts of complex samples.
  HEADRACE_FN u64 scratch_bytes(u32 size) const {
    return 2 * detail::Bins::scratch_bytes(size, lesser(factor, size));
  }

  // The whole groups, and then the one that is cut short.
  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<detail::Computed<Sample>> out,
                       Scratch& scratch) const {
    HEADRACE_ROLLED
    for (u32 done = 0; done < out.size();) {
      const u32 length = lesser(factor, in.size() - done * factor);
      const u32 groups = (in.size() - done * factor) / length;
      give_means(team, in.data() + done * factor, groups, length, out.data() + done, scratch);
      done += groups;
    }
  }

 protected:
  template <class Team, class Sample>
  HEADRACE_FN static void give_means(Team team, const Sample* samples, u32 groups, u32 length,
                                     detail::Computed<Sample>* means, Scratch& scratch) {
    using namespace detail;
    // Complex samples are a frame of two columns, whose bins pay off only if they are tall.
    if constexpr (is_complex<Sample>) {
      if (length <= 64) {
        for (const u32 group : team.indices(groups)) {
          means[group] = Sample(sum_of(Solo{}, samples + group * length, length) / double(length));
        }
        return;
      }
    }
    const Bins bins =
        is_complex<Sample> ? Bins(groups * length, 2, 1, length) : Bins(groups, length);
    bins.add_up(team, as_parts(samples), scratch,
                [to = as_parts(means), length = double(length)](u64 bin, double sum) {
                  to[bin] = Real<Sample>(sum / length);
                });
  }

  template <class Team, class Sample>
  HEADRACE_FN static detail::Widened<Sample> sum_of(Team team, const Sample* samples, u32 count) {
    using Sum = detail::Widened<Sample>;
    Sum sum = 0;
    for (const u32 i : team.indices(count)) sum += Sum(samples[i]);
    return team.sum(sum);
  }
};

struct ContinuousDecimateByMean : DecimateByMean {
  HEADRACE_FN u32 max_output_size(u32 size) const { return output_size(size); }
  // The sum of the group that has begun.
  HEADRACE_FN static u32 kept_size(u32 /*size*/) { return 1; }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<detail::Computed<Sample>> out,
                       Kept<detail::Widened<Sample>> kept, detail::StreamState& stored,
                       Scratch& scratch, StreamEnd end) const {
    using namespace detail;
    const StreamState stream = stored.resumed(in.flags());
    const u32 rest = rest_of_group(stream);
    if (end && rest == 0) return out.skip();
    const Widened<Sample> earlier = rest != 0 ? kept[0] : Widened<Sample>(0);
    const u32 head = lesser(rest, in.size());
    const u32 groups = (in.size() - head) / factor;
    const u32 tail = (in.size() - head) % factor;
    const Widened<Sample> first = earlier + sum_of(team, in.data(), head);
    const Widened<Sample> last = sum_of(team, in.data() + (in.size() - tail), tail);

    const u32 begun = head < rest ? factor - rest + head : tail;
    stored.store(team, stream.after(in.size(), in.flags(), begun));
    const u32 finished = rest != 0 && (head == rest || end) ? 1 : 0;
    out.resize(finished + groups);
    out.flag(stream.flags());
    if (team.rank() == 0) {
      kept[0] = head < rest ? first : last;
      if (finished != 0) out[0] = Computed<Sample>(first / double(factor - rest + head));
    }
    if (groups != 0)
      give_means(team, in.data() + head, groups, factor, out.data() + finished, scratch);
  }
};

}  // namespace headrace
