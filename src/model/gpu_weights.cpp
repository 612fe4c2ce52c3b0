// Packs constants, and appends each array to a block's own weights or to the streamed ones.
#include "model/gpu_weights.hpp"

#include <cstring>
#include <utility>

#include "base/text.hpp"

namespace headrace::detail::model {
namespace {

void append(std::vector<u8>& bytes, Dtype type, const std::vector<double>& values) {
  with_any_type(type, [&]<class T>(T /*number*/) {
    u64 at = bytes.size();
    bytes.resize(round_up(at + values.size() * sizeof(T), array_step));
    for (const double value : values) {
      const T number(value);
      std::memcpy(&bytes[std::exchange(at, at + sizeof number)], &number, sizeof number);
    }
  });
}

}  // namespace

std::string GpuWeights::add(const std::pair<Operand, Dims>& key, Dtype type, bool wants_chip,
                            const std::function<std::vector<std::vector<double>>()>& make) {
  std::string& address = addresses_[key];
  if (!address.empty()) return address;
  const std::vector<std::vector<double>> forms = make();
  const u64 bytes = round_up(forms[0].size() * size_of(type), array_step);
  if (wants_chip && chip_bytes() + bytes <= chip_bytes_) {
    address = "chip + " + place_text(i64(chip_bytes()));
    for (u64 block = 0; block < on_chip_.size(); ++block)
      append(on_chip_[block], type, forms[block % forms.size()]);
  } else {
    address = "far + " + place_text(i64(streamed_.size())) +
              (forms.size() > 1 ? " + block * " + number_text(bytes) + "UL" : "");
    for (const std::vector<double>& form : forms) append(streamed_, type, form);
  }
  return address = "reinterpret_cast<const " + cpp_type(type) + "*>(" + address + ")";
}

std::vector<u8> GpuWeights::on_chip() const {
  std::vector<u8> all;
  for (const std::vector<u8>& own : on_chip_) all.insert(all.end(), own.begin(), own.end());
  return all;
}

std::string place_text(i64 place) { return place_mark + number_text(place) + place_mark; }

u64 load_size(const Schedule& schedule, const StepForm& form, u32 operand, u32 width) {
  return (schedule.distinct_items(form.kept.strides[operand]).at(schedule.items - 1) + 1) *
         schedule.lanes * width;
}

std::vector<double> packed(const Schedule& schedule, const StepForm& form, u32 operand,
                           const double* first) {
  const auto [width, offsets] = schedule.loads_of(form, operand);
  const u64 loads = divide_up<u64>(offsets.size() * schedule.unrolled, width);
  const u64 size = load_size(schedule, form, operand, width);
  const std::vector<i32> items =
      schedule.item_layout(form.kept.strides[operand]).offsets(0, schedule.items);
  const std::vector<i32> numbers =
      schedule.distinct_items(form.kept.strides[operand]).offsets(0, schedule.items);
  const std::vector<i32> runs =
      schedule.run_layout(form.summed.strides[operand]).offsets(0, schedule.runs);
  std::vector<double> values(schedule.turns * loads * size);
  i32 next = 0;
  for (u32 item = 0; item < schedule.items; ++item) {
    if (numbers[item] != next) continue;
    for (u32 run = 0; run < schedule.runs; ++run) {
      const u32 own = run / schedule.lanes;
      for (u64 k = 0; k < offsets.size(); ++k) {
        const u64 nth = own % schedule.unrolled * offsets.size() + k;
        values[(own / schedule.unrolled * loads + nth / width) * size +
               (u64(next) * schedule.lanes + run % schedule.lanes) * width + nth % width] =
            first[items[item] + runs[run] + offsets[k]];
      }
    }
    ++next;
  }
  return values;
}

}  // namespace headrace::detail::model
