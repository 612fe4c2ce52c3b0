// Tests that halves and complex numbers pass through each kind of ring, and who refuses them.
#include <gmock/gmock.h>

#include <algorithm>
#include <cctype>

#include "backend/opencl/program_text.hpp"
#include "fixture.hpp"
#include "stages.hpp"
#include "support/kernels.hpp"

namespace headrace::test {
namespace {

// Every third is zero. They are small and whole, so that their sums are exact in any order.
template <class T>
std::vector<T> samples_of(u32 size) {
  std::vector<T> samples;
  for (u32 i = 0; i < size; ++i) {
    const int value = int(i % 3) - 1;
    if constexpr (is_complex<T>) {
      samples.push_back(T(0, RealOf<T>(value * int(i % 7))) + value);
    } else {
      samples.push_back(value);
    }
  }
  return samples;
}

template <class Test>
void for_each_type(Test test) {
  test(f16{});
  test(c64{});
  test(c128{});
}

class TypedStreams : public TypedTest {};
HEADRACE_ON_EVERY_BACKEND(TypedStreams);

TEST_P(TypedStreams, records_of_any_size_pass_between_stages_and_lanes) {
  for_each_type([]<class T>(T /*sample*/) {
    const std::string wide = is_complex<T> ? "complex128" : "float16";
    for (const u32 size : {1, 301, 20'001}) {
      const std::vector<T> record = samples_of<T>(size);
      const std::vector<Step> steps{
          {"convert", {{"to", wide}, {"lanes", size > 1 ? 3 : 1}}},
          {"convert", {{"to", name_of<T>()}, {"lanes", size > 1 ? 2 : 1}}}};
      EXPECT_TRUE(answer<T>(steps, record) == record) << size << " " << name_of<T>();
    }
  });
}

TEST_P(TypedStreams, a_generic_stage_sums_and_keeps_them_on_every_team) {
  for_each_type([]<class T>(T /*sample*/) {
    const std::vector<T> record = samples_of<T>(1000);
    T sum = 0;
    for (const T sample : record) sum += sample;
    for (const Settings& team : on_each_team({})) {
      const headrace::Run run(row(name_of<T>(), 1000, {{"Total", team}}), options());
      EXPECT_TRUE(answer<T>(run, record) == std::vector{sum}) << name_of<T>();
      EXPECT_TRUE(answer<T>(run, record) == std::vector<T>{sum * 2}) << name_of<T>();
    }
  });
}

TEST_P(TypedStreams, they_are_cut_into_windows_and_their_count_may_vary) {
  for_each_type([]<class T>(T /*sample*/) {
    const std::vector<T> record = samples_of<T>(100);
    std::vector<T> wanted(record.begin(), record.begin() + 71);
    std::erase(wanted, T(0));
    EXPECT_TRUE(answer<T>({{"NonZero", {}, {.window = 71}}}, record) == wanted) << name_of<T>();
  });
}

TEST_P(TypedStreams, a_struct_has_columns_of_them) {
  const auto got = answer<Description>({{"Describe"}}, std::vector<float>{0, -1.5});
  ASSERT_EQ(got.size(), 2U);
  EXPECT_EQ(float(got[1].magnitude), 1.5);
  EXPECT_TRUE(got[1].narrow == c64(-1.5, 1) && got[1].wide == c128(2, -1.5));
}

TEST_P(TypedStreams, a_sink_gets_a_copy_of_a_buffer_of_any_type_at_any_address) {
  for (const detail::DtypeInfo& type : detail::dtypes) {
    Pipeline pipeline;
    const Settings input{{"dtype", std::string(type.name)}, {"shape", 5}, {"buffers", "host"}};
    pipeline.connect(pipeline.add("in", "input", input).out, pipeline.add("out", "output").in);
    const headrace::Run run(pipeline, options());
    const Buffers buffers = run.buffers("in");
    const std::span<std::byte> record = buffers.allocate(4096).subspan(3, 5 * type.bytes);
    for (u32 i = 0; i < record.size(); ++i) record[i] = std::byte(i);
    ASSERT_EQ(buffers.submit({.memory = record}, wait_limit), Status::ok);
    EXPECT_TRUE(std::ranges::equal(run.reader<std::byte>("out").take(wait_limit).values, record))
        << type.name;
  }
}

TEST_P(TypedStreams, an_end_of_another_type_of_the_same_size_is_refused) {
  const headrace::Run run(row("complex64", 4, {{"Total"}}), options());
  const auto names_both = testing::ThrowsMessage<InputError>(
      testing::AllOf(testing::HasSubstr("complex64"), testing::HasSubstr("float64")));
  EXPECT_THAT([&] { run.writer<double>("in"); }, names_both);
  EXPECT_THAT([&] { run.reader<double>("out"); }, names_both);
}

TEST_P(TypedStreams, other_built_in_stages_say_that_they_do_not_take_them) {
  for (const NodeTypeInfo& type : node_types()) {
    const bool is_built_in_stage = !type.backends.empty() && std::islower(type.name[0]) != 0;
    const std::set<std::string> others{"convert", "formula", "launched", "onnx",
                                       "select",  "taper",   "unpack"};
    if (!is_built_in_stage || others.contains(type.name)) continue;
    EXPECT_TRUE(
        says(refusal(row("float16", 8, {{type.name}})), "takes no samples of float16", "convert"));
    const std::set<std::string> complex{"average", "channelize", "correlate",   "decimate", "fft",
                                        "fir",     "iir",        "interpolate", "mix"};
    if (complex.contains(type.name)) continue;
    EXPECT_TRUE(
        says(refusal(row("complex64", 8, {{type.name}})), "takes no samples of", "complex64"));
  }
}

std::string opencl_refusal(const std::string& dtype, const std::string& type) try {
  const auto assembled = detail::assemble(detail::GraphAccess::of(row(dtype, 8, {{type}})));
  return detail::opencl::program_text(assembled.checked.nodes[1].stage, {}, 1, false);
} catch (const InputError& error) {
  return error.what();
}

TEST(TypedStages, are_given_no_program_in_a_language_that_lacks_their_types) {
  EXPECT_TRUE(says(opencl_refusal("float16", "Total"), "float16, which OpenCL lacks", "convert"));
  EXPECT_TRUE(says(opencl_refusal("complex128", "Total"), "complex128", "`backend` to cpu"));
  EXPECT_TRUE(says(opencl_refusal("float32", "Describe"), "float16", "`backend` to cpu"));
}

TEST(StageKernels, compile_with_halves_and_complex_numbers_and_convert_in_hardware) {
  const Pipeline pipeline = row("float32", 1000,
                                {{"Narrow"},
                                 {"Total"},
                                 {"HalfArithmetic"},
                                 {"convert", {{"to", "float16"}}},
                                 {"convert", {{"to", "complex64"}}},
                                 {"ComplexArithmetic"},
                                 {"Total"},
                                 {"ComplexArithmetic"},
                                 {"NonZero"}});
  const std::string ptx = detail::ptx_of(plan_for_gpu(pipeline), 75);
  for (const char* instruction : {"cvt.rn.f16.f32", "cvt.rn.f16.f64", "cvt.f32.f16"}) {
    EXPECT_NE(ptx.find(instruction), std::string::npos) << instruction;
  }
}

}  // namespace
}  // namespace headrace::test
