// Tests how an array's setting becomes numbers of its parameter's type, and the memory for them.
#include <gmock/gmock.h>

#include <complex>
#include <cstring>
#include <numeric>

#include "base/array_syntax.hpp"
#include "base/memory_pool.hpp"
#include "base/packed_settings.hpp"
#include "base/typed_array.hpp"
#include "support/stage_harness.hpp"

namespace headrace::test {
namespace {

using detail::parse_array;

// The numbers, or else the refusal.
std::string outcome(const Value& value, Dtype dtype, const Parameter& parameter = {}) try {
  return Value(parse_array(value, parameter, dtype)).text();
} catch (const detail::Unparsable& fault) {
  return fault.value.value_or("it") + " " + fault.remedy;
}

TEST(ArrayConversion, an_array_of_any_type_gives_what_its_numbers_give_as_text) {
  constexpr Parameter positive{.min = 0.5, .max = 1e300};
  constexpr Parameter small{.min = -0.1, .max = 0.1};
  constexpr Parameter narrow{.min = 3.2, .max = 3.7};
  const Value::List numbers{0,    1,     -1,   0.1,     0.5,    3,    127,     128,
                            -129, 256,   7e4,  65504,   0x1p31, 4e9,  -0x1p32, 0x1p52,
                            1e39, 1e308, 1e-9, ~u64{0}, inf,    -inf, nan,     (i64{1} << 53) + 1};
  u32 compared = 0;
  for (const auto& from : detail::dtypes) {
    for (const Value& number : numbers) {
      if (from.is_complex || outcome(number, from.dtype).find(' ') != std::string::npos) continue;
      const Value array(parse_array(number, {}, from.dtype));
      for (const auto& to : detail::dtypes) {
        for (const Parameter& parameter : {Parameter{}, positive, small, narrow}) {
          ASSERT_EQ(outcome(array, to.dtype, parameter), outcome(array.text(), to.dtype, parameter))
              << array.text() << " from " << from.name << " to " << to.name;
          ++compared;
        }
      }
    }
  }
  EXPECT_GT(compared, 5000);
}

TEST(ArrayConversion, integers_of_64_bits_keep_every_digit) {
  const std::vector<i64> numbers{9007199254740993, 9223372036854775807, 5};
  for (const Dtype dtype : {Dtype::int64, Dtype::uint64}) {
    EXPECT_EQ(outcome(numbers, dtype), "9007199254740993,9223372036854775807,5");
  }
  EXPECT_THAT(outcome(std::vector{~u64{0}}, Dtype::int64),
              testing::StartsWith("18446744073709551615 is not a whole number"));
}

TEST(ArrayConversion, real_numbers_become_halves_and_complex_but_complex_never_real) {
  EXPECT_EQ(outcome(std::vector{0.1, 65504.0}, Dtype::float16), "0.0999755859375,65504");
  EXPECT_THAT(outcome(std::vector{7e4F}, Dtype::float16), testing::HasSubstr("for float16"));
  EXPECT_EQ(outcome(std::vector{1, -2, 3}, Dtype::complex128), "1+0j,-2+0j,3+0j");
  const std::vector<std::complex<double>> waves{{1, 2}, {3, -4}};
  EXPECT_EQ(outcome(Value::List{waves, Value::List{5, 6}}, Dtype::complex64),
            "1+2j,3-4j,5+0j,6+0j");
  EXPECT_THAT(outcome(waves, Dtype::complex64, {.min = 0}), testing::StartsWith("-4 is too small"));
  EXPECT_THAT(outcome(waves, Dtype::float64), testing::HasSubstr("complex128; give real numbers"));
}

TEST(ArrayConversion, threads_copy_all_of_a_long_array_and_its_first_fault_is_named) {
  std::vector<float> numbers(1'100'001);
  std::iota(numbers.begin(), numbers.end(), 0.F);
  for (const Dtype dtype : {Dtype::float32, Dtype::int32}) {
    EXPECT_TRUE(same(parse_array(Value::borrow(numbers), {.min = 0}, dtype),
                     {numbers.begin(), numbers.end()}));
  }
  numbers.back() = -2;
  EXPECT_THAT(outcome(numbers, Dtype::float32, {.min = 0}), testing::StartsWith("-2 is too small"));
  numbers[700'000] = -1;
  EXPECT_THAT([&] { parse_array(Value::borrow(numbers), {.min = 0}, Dtype::float32); },
              testing::Throws<detail::Unparsable>(testing::Field(
                  &detail::Unparsable::value, testing::Optional(std::string("-1")))));
}

TEST(ArrayConversion, an_owned_array_of_the_right_type_is_shared_and_a_borrowed_one_copied) {
  const Value owned(std::vector{1.F, 2.F});
  const auto* first = static_cast<const float*>(owned.typed_array()->data);
  EXPECT_EQ(parse_array(owned, {}, Dtype::float32).data, first);
  EXPECT_NE(parse_array(Value::borrow(first, 2), {}, Dtype::float32).data, first);
  EXPECT_EQ(Value(std::vector{true, false}).text(), "1,0");
  EXPECT_THROW(Value::borrow<float>(nullptr, 1), InputError);
}

TEST(ArrayConversion, an_array_is_packed_in_its_own_type) {
  for (const auto& info : detail::dtypes) {
    const Value array(parse_array(Value(Numbers(1000, 7), 10), {}, info.dtype));
    const std::string bytes = detail::packed_settings({{"node", {{"array", array}}}});
    EXPECT_LT(bytes.size(), 1000 * info.bytes + 100);
    const Value back = detail::unpacked_settings(bytes).at("node").at("array");
    EXPECT_EQ(back.typed_array()->dtype, info.dtype);
    EXPECT_EQ(back.columns(), 10);
    EXPECT_EQ(outcome(back, Dtype::complex128), outcome(array, Dtype::complex128));
  }
}

TEST(MemoryPool, reuses_what_was_let_go_and_wastes_at_most_an_eighth) {
  std::vector<u64> sizes;
  const detail::MemoryPool pool([&](u64 bytes) {
    sizes.push_back(bytes);
    return detail::allocate_array(bytes);
  });
  detail::Memory held = pool.take(70'000);
  for (const u64 bytes : {70'000, 72'000, 40'000, 70'001}) {
    EXPECT_NE(pool.take(bytes).get(), held.get());
  }
  EXPECT_THAT(sizes, testing::ElementsAre(73'728, 73'728));
  for (u64 bytes = 40'000; bytes < u64{1} << 33; bytes += bytes / 19) {
    EXPECT_GE(detail::MemoryPool::capacity_for(bytes), bytes);
    EXPECT_LE(detail::MemoryPool::capacity_for(bytes), bytes + bytes / 8);
  }
}

}  // namespace
}  // namespace headrace::test
