// What the common code does for any reader's description of a file.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <headrace/error.hpp>
#include <numeric>
#include <utility>

#include "formats/file_choice.hpp"
#include "formats/file_formats.hpp"
#include "formats/fixed_record_reader.hpp"

namespace headrace::detail {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

template <class T>
std::shared_ptr<InputFile> file_with(const std::vector<T>& numbers) {
  auto file = std::make_shared<InputFile>("input", "/dev/null");
  std::span rest(reinterpret_cast<const u8*>(numbers.data()), numbers.size() * sizeof(T));
  file->continue_with_copy([&] { return std::exchange(rest, {}); });
  return file;
}

std::shared_ptr<InputFile> counting_file(u64 count) {
  std::vector<i32> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return file_with(numbers);
}

FixedRecordReader reader_of(std::shared_ptr<InputFile> file, const StoredArray& array) {
  return {std::move(file), {array, array.shape, array.count}};
}

template <class T>
std::vector<T> next_record(FixedRecordReader& reader) {
  std::vector<T> record(reader.record_bytes() / sizeof(T));
  if (!reader.read(reinterpret_cast<u8*>(record.data()))) record.clear();
  return record;
}

auto is_refused_with(const std::string& words) {
  return testing::ThrowsMessage<InputError>(HasSubstr(words));
}

TEST(FileModel, a_channel_gets_its_own_turns_whatever_their_length) {
  constexpr u64 samples = 60'000;
  for (const u64 run : {u64{1}, u64{5}, samples, 2 * samples}) {
    const StoredArray array{.dtype = Dtype::int32, .shape = {{samples}}, .count = 2};
    auto reader =
        reader_of(counting_file(6 * samples), interleaved(array, {"a", "b", "c"}, run)[1].open());
    EXPECT_EQ(reader.max_records(), 2);
    std::vector<i32> expected(samples);
    for (u64 i = 0; i < 2 * samples; ++i) {
      expected[i % samples] = i32((i / run * 3 + 1) * run + i % run);
      if ((i + 1) % samples != 0) continue;
      EXPECT_TRUE(next_record<i32>(reader) == expected) << run;
    }
    EXPECT_TRUE(next_record<i32>(reader).empty());
  }
}

TEST(FileModel, headers_give_tags_and_a_cut_comes_after_the_whole_records) {
  auto reader =
      reader_of(counting_file(11),
                {.dtype = Dtype::int32,
                 .shape = {{2}},
                 .count = 3,
                 .start = 4,
                 .header_bytes = 4,
                 .trailer_bytes = 4,
                 .tag_of = [](u64 index, auto header) { return 100 * index + header[0]; }});
  EXPECT_EQ(reader.max_records(), 2);
  EXPECT_THAT(next_record<i32>(reader), ElementsAre(2, 3));
  EXPECT_THAT(next_record<i32>(reader), ElementsAre(6, 7));
  EXPECT_EQ(reader.tag(), 105);
  EXPECT_THAT([&] { next_record<i32>(reader); }, is_refused_with("after 2 of its 3"));
}

TEST(FileModel, scaled_samples_are_floats_and_flag_the_ends_of_their_range) {
  auto reader = reader_of(file_with<u8>({0, 2, 1, 0, 0x80, 0, 0, 0, 0, 0, 2, 0}),
                          {.dtype = Dtype::int16,
                           .big_endian = true,
                           .shape = {{2}},
                           .count = 3,
                           .scale = Scale{.gain = 0.5, .offset = -1, .greatest = 512}});
  EXPECT_EQ(reader.type().dtype, Dtype::float32);
  EXPECT_THAT(next_record<float>(reader), ElementsAre(0, 127));
  EXPECT_FALSE(reader.is_saturated());
  EXPECT_THAT(next_record<float>(reader), ElementsAre(-16385, -1));
  EXPECT_TRUE(reader.is_saturated());
  EXPECT_THAT(next_record<float>(reader), ElementsAre(-1, 255));
  EXPECT_TRUE(reader.is_saturated());
}

TEST(FileModel, a_long_scaled_record_of_wide_integers_is_exact) {
  auto reader = reader_of(counting_file(100'000),
                          {.dtype = Dtype::int32, .shape = {{100'000}}, .scale = Scale{2, 1e12}});
  EXPECT_EQ(next_record<double>(reader).back(), 1e12 + 199'998);
}

TEST(FileModel, a_dataset_goes_by_its_name_before_its_place) {
  const auto named = [](const char* name) {
    return Dataset{{name}, {channel_of({.shape = {{1}}, .note = name})}};
  };
  const FileContents contents{{named("1"), named("Volts"), named("volts")}};
  const auto chosen = [&](const char* wanted) {
    FileSettings settings;
    settings.dataset = wanted;
    return choose_part(*counting_file(1), contents, settings, {RecordKind::rows}).note;
  };
  EXPECT_EQ(chosen("1"), "1");
  EXPECT_EQ(chosen("2"), "volts");
  EXPECT_EQ(chosen("Volts"), "Volts");
  EXPECT_THAT([&] { chosen("VOLTS"); }, is_refused_with(R"(one of 1 ("Volts"), 2 ("volts"))"));
  EXPECT_THAT([&] { chosen(""); }, is_refused_with("3 datasets; set `dataset`"));
}

TEST(FileModel, a_program_without_a_library_says_how_to_get_it) {
  const auto file = file_with<char>({'I', 'I', '*', 0});
  EXPECT_THAT([&] { read_layout(*file, {}, {RecordKind::frames}); },
              is_refused_with("install libtiff-dev and build or pip install"));
}

}  // namespace
}  // namespace headrace::detail
