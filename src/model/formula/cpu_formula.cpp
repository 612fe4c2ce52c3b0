// Runs a formula on CPU threads, a tile of elements at a time, with no compiler.
#include <alloca.h>

#include <bit>
#include <cstring>
#include <headrace/stages/model/elementwise.hpp>
#include <numeric>

#include "base/typed_array.hpp"
#include "model/formula/formula_code.hpp"

namespace headrace::detail::model::formula {
namespace {

// A loop with a constant stride vectorises.
template <class T, class Real>
void load_tile(const u8* from, u64 stride, u32 count, Real* to) {
  const auto load = [=](auto step) {
    vectorised([=] {
      for (u64 i = 0; i < count; ++i) to[i] = Real(number_at<T>(from + i * step));
    });
  };
  if (stride == sizeof(T)) return load(std::integral_constant<u64, sizeof(T)>{});
  if (sizeof(T) >= 4 && stride == 2 * sizeof(T))
    return load(std::integral_constant<u64, 2 * sizeof(T)>{});
  load(stride);
}

// These two return their doubts.
template <class T, class Real>
u32 store_tile(const Real* values, const Real* seconds, u32 count, u8* to) {
  u32 found = 0;
  vectorised([=, &found] {
    // A store might alias what the loop has captured, but not these copies.
    const auto [first, second, size, out] =
        std::tuple(values, seconds, u64{count}, reinterpret_cast<T*>(to));
    u32 doubts = 0;
    for (u64 i = 0; i < size; ++i) out[i] = elementwise::result<T>(first[i], second[i], doubts);
    found = doubts;
  });
  return found;
}

template <class From, class To>
u32 copy_column(const u8* from, u64 from_stride, std::span<const u8> rows, u8* to, u64 to_stride) {
  u32 doubts = 0;
  for (u64 i = 0; i < rows.size(); ++i) {
    *reinterpret_cast<To*>(to + i * to_stride) =
        elementwise::column_as<To>(number_at<From>(from + rows[i] * from_stride), doubts);
  }
  return doubts;
}

// For each byte: the places of its set bits, from the lowest, a byte each.
constexpr auto places_of_bits = [] {
  std::array<u64, 256> table{};
  for (u32 bits = 1; bits < table.size(); ++bits)
    table.at(bits) = table.at(bits & (bits - 1)) << 8 | u64(std::countr_zero(bits));
  return table;
}();

// Lists the places of the 1s among a tile's 0s and 1s, eight at a time and with no branch on them.
std::span<const u8> list_ones(std::span<const u8> truths, std::array<u8, tile_size>& places) {
  static_assert(tile_size <= 256 && std::endian::native == std::endian::little);
  constexpr u64 each_byte = 0x0101'0101'0101'0101;
  constexpr u64 gathers_bits = 0x0102'0408'1020'4080;
  u64 count = 0;
  u64 i = 0;
  for (; i + 8 <= truths.size(); i += 8) {
    const u64 eight = number_at<u64>(&truths[i]);
    const u64 found = places_of_bits[eight * gathers_bits >> 56] + i * each_byte;
    std::memcpy(&places[count], &found, sizeof found);
    count += eight * each_byte >> 56;
  }
  for (; i < truths.size(); count += truths[i++]) places[count] = u8(i);
  return {places.data(), count};
}

using ColumnCopier = decltype(&copy_column<u8, u8>);

ColumnCopier copier_of(Dtype from, Dtype to) {
  if (from == to)
    return with_any_type(from, []<class T>(T /*number*/) { return &copy_column<T, T>; });
  return with_real_type(from, [&]<class T>(T /*number*/) {
    return to == Dtype::float32 ? &copy_column<T, float> : &copy_column<T, double>;
  });
}

template <class Real>
class CpuFormula final : public FormulaCode {
 public:
  explicit CpuFormula(const Formula& formula)
      : FormulaCode(formula),
        expression_(formula.expression),
        first_values_(expression_.terms.size()),
        store_(with_any_type(formula.result_type,
                             []<class T>(T /*number*/) { return &store_tile<T, Real>; })),
        result_bytes_(size_of(formula.result_type)),
        output_bytes_(u32(outputs[0].element.bytes)),
        size_(u32(formula.shape.samples())) {
    for (u32 place = 0; place < expression_.terms.size(); ++place) {
      Term& term = expression_.terms[place];
      if (term.op == Op::operand) add_load(place, formula.operands[term.operand]);
      if (term.op != Op::number) continue;
      // A constant's tile is filled once, and not for each record.
      first_values_[place] = constants_.emplace_back(tile_size, Real(term.number)).data();
      term.op = Op::operand;
    }
    const Element& row = inputs[0].element;
    for (const Column& column :
         dtype_of(row) && formula.columns.empty() ? row.columns : formula.columns)
      columns_.emplace_back(column.offset, copier_of(column.dtype, *dtype_of(outputs[0].element)));
  }

  void run(const void* stage, const HostTeam& team, Call& call,
           const StageHeader& stage_header) const override {
    if (formula_.is_map()) return map(stage, team, call);
    Range items{0, size_ - 1};
    u32 flags = 0;
    if (call.is_split) items = call.shares[stage_header.stage_index].items;
    u32 count = formula_.varies ? call.in[0].count : items.size();
    for (u32 port = 1; port < formula_.ports.size(); ++port) {
      if (formula_.ports[port].format.varies)
        flags |= elementwise::cut_to(count, call.in[port].count);
    }
    u32 doubts = 0;
    if (formula_.selects) {
      doubts = select(stage, team, call, count);
    } else {
      open(call, count, items.first);
      doubts =
          fill(stage, call.in, call.offset, items.first, team.share(count), call.out[0].values);
    }
    if (formula_.may_flag || formula_.selects) flags |= team.reduce(doubts, BitOr{});
    call.out[0].flags |= flags;
    call.lead.count = 0;
  }

 private:
  struct Load {
    u32 place;
    Operand operand;
    u64 stride;
    bool is_repeated;
    decltype(&load_tile<u8, Real>) convert;  // of the operand's type
    bool is_in_place;                        // its numbers lie as in a tile
  };

  void add_load(u32 place, const Operand& operand) {
    const u64 ports = inputs.size();
    const bool is_live = operand.source >= ports;
    const u64 stride = is_live ? size_of(formula_.type_of(formula_.live[operand.source - ports]))
                               : inputs[operand.source].element.bytes;
    loads_.push_back(
        {place, operand, stride, is_live || formula_.ports[operand.source].is_repeated,
         with_real_type(operand.dtype, []<class T>(T /*number*/) { return &load_tile<T, Real>; }),
         operand.dtype == formula_.real && stride == sizeof(Real)});
  }

  void open(Call& call, u32 count, u32 first) const {
    open_output(call, 0, count, output_bytes_, false);
    call.out[0].first = first;
  }

  // The lead samples of a later stage's ranges are mapped too.
  void map(const void* stage, const HostTeam& team, Call& call) const {
    open(call, call.in[0].count, call.offset);
    fill(stage, call.in, call.offset, call.offset, team.share(call.in[0].count),
         call.out[0].values);
    if (call.lead.count == 0) return;
    u8* lead = call.scratch.take<u8>(u64{call.lead.count} * output_bytes_);
    fill(stage, &call.lead, 0, 0, team.share(call.lead.count), lead);
    call.lead.values = lead;
  }

  // `count` numbers from the source's element `at`, which start over at its end.
  static const Real* tile_of(const Load& load, Input source, u32 at, u32 count, Real* tile) {
    const u8* start = source.values + load.operand.offset;
    const u32 before_end = std::min(count, source.count - at);
    if (load.is_in_place && before_end == count) return reinterpret_cast<const Real*>(start) + at;
    load.convert(start + at * load.stride, load.stride, before_end, tile);
    if (before_end == count) return tile;
    u32 done = std::min(count, source.count);
    load.convert(start, load.stride, done - before_end, tile + before_end);
    for (; done < count; done *= 2) std::copy_n(tile, std::min(done, count - done), tile + done);
    return tile;
  }

  // Writes the result of the record's element `first + i` as `to[i]`, for each i of `own`. The
  // inputs that do not repeat start at the element `offset`. Returns the doubts.
  u32 fill(const void* stage, const Input* in, u32 offset, u32 first, Indices own, u8* to) const {
    const u64 terms = first_values_.size();
    void* room = alloca(terms * tile_size * sizeof(Real) + cpu_line_bytes);
    auto* tiles =
        reinterpret_cast<Real*>(round_up<u64>(reinterpret_cast<u64>(room), cpu_line_bytes));
    auto* values = static_cast<const Real**>(alloca(terms * sizeof(Real*)));
    std::ranges::copy(first_values_, values);
    u32 doubts = 0;
    for (u32 i = own.first; i < own.limit; i += tile_size) {
      const u32 count = std::min(tile_size, own.limit - i);
      for (const Load& load : loads_) {
        const Input source = source_of(stage, in, load.operand.source);
        if (source.count == 1 && i != own.first) continue;
        const u32 at = load.is_repeated ? (first + i) % source.count : first + i - offset;
        values[load.place] = tile_of(load, source, at, count, tiles + load.place * tile_size);
      }
      evaluate(expression_, count, values, tiles);
      doubts |= store_(values[formula_.result[0]], values[formula_.result[1]], count,
                       to + u64{i} * result_bytes_);
    }
    return doubts;
  }

  Input source_of(const void* stage, const Input* in, u32 source) const {
    if (source < inputs.size()) return in[source];
    const Array<u8> array = live_value(stage, source - u32(inputs.size()));
    return {array.data(), array.size()};
  }

  u32 select(const void* stage, const HostTeam& team, Call& call, u32 count) const {
    u8* passes = call.scratch.take<u8>(count);
    const Indices own = team.share(count);
    u32 doubts = fill(stage, call.in, 0, 0, own, passes);
    u32 passed = 0;
    vectorised(
        [=, &passed] { passed = std::accumulate(passes + own.first, passes + own.limit, 0U); });
    const auto [before, total] = team.scan(passed);
    const u32 width = std::max(u32(formula_.columns.size()), 1U);
    open(call, total * width, 0);

    const u64 from_bytes = inputs[0].element.bytes;
    const u64 to_bytes = u64{width} * output_bytes_;
    u8* to = call.out[0].values + before * to_bytes;
    std::array<u8, tile_size> places;  // NOLINT(*-member-init): only what is written is read.
    for (u32 first = own.first; first < own.limit; first += tile_size) {
      const std::span rows =
          list_ones({passes + first, std::min(tile_size, own.limit - first)}, places);
      const u8* from = call.in[0].values + first * from_bytes;
      for (u64 k = 0; columns_.empty() && k < rows.size(); ++k)
        std::memcpy(to + k * to_bytes, from + rows[k] * from_bytes, from_bytes);
      for (u64 index = 0; index < columns_.size(); ++index) {
        const auto [offset, copy] = columns_[index];
        doubts |= copy(from + offset, from_bytes, rows, to + index * output_bytes_, to_bytes);
      }
      to += rows.size() * to_bytes;
    }
    return doubts;
  }

  Expression expression_;
  std::vector<std::vector<Real>> constants_;
  std::vector<const Real*> first_values_;  // by term; set for the constants
  std::vector<Load> loads_;
  decltype(&store_tile<u8, Real>) store_;
  std::vector<std::pair<u64, ColumnCopier>> columns_;  // with their offsets; none for whole structs
  u32 result_bytes_;
  u32 output_bytes_;
  u32 size_;
};

}  // namespace

std::shared_ptr<FormulaCode> code_for_cpu(const Formula& formula) {
  if (formula.real == Dtype::float32) return std::make_shared<CpuFormula<float>>(formula);
  return std::make_shared<CpuFormula<double>>(formula);
}

}  // namespace headrace::detail::model::formula
