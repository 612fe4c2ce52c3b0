// Tests the `unpack` stage.
#include "reference.hpp"

namespace headrace::test {
namespace {

class UnpackStage : public FrameTest {
 protected:
  static Settings camera(const std::string& format, Shape frame, u32 stride = 0) {
    return {
        {"format", format}, {"width", frame.columns}, {"height", frame.rows}, {"stride", stride}};
  }

  static Numbers unpack(const Numbers& bytes, const Settings& settings) {
    return start(row("uint8", u32(bytes.size()), {{"unpack", settings}}), "uint16").answer(bytes);
  }

  static std::string refusal_for(u32 bytes, const Settings& settings) {
    return refusal(row("uint8", bytes, {{"unpack", settings}}));
  }

  static void expect_every_format(Shape frame, u32 stride) {
    for (const std::string format :
         {"Mono8", "Mono10", "Mono12", "Mono14", "Mono16", "Mono10p", "Mono12p", "Mono12Packed"}) {
      const Image image = noisy(frame, 0, (1 << std::stoi(format.substr(4))) - 1);
      const Numbers bytes = packed(image, format, stride);
      EXPECT_TRUE(same(unpack(bytes, in_lanes(camera(format, frame, stride))), image.pixels))
          << format;
    }
  }
};

TEST_P(UnpackStage, packed_formats_have_their_published_layouts) {
  EXPECT_TRUE(same(unpack({0xBC, 0x3A, 0x12}, camera("Mono12p", {1, 2})), {0xABC, 0x123}));
  EXPECT_TRUE(same(unpack({0xAB, 0x3C, 0x12}, camera("Mono12Packed", {1, 2})), {0xABC, 0x123}));
  EXPECT_TRUE(
      same(unpack({0x01, 0xFC, 0x5F, 0x95, 0xAA}, camera("Mono10p", {1, 4})), {1, 1023, 341, 682}));
}

TEST_P(UnpackStage, words_are_little_endian_and_lose_their_unused_bits) {
  EXPECT_TRUE(same(unpack({0x34, 0xF2, 0xFF, 0}, camera("Mono16", {1, 2})), {0xF234, 0xFF}));
  EXPECT_TRUE(same(unpack({0x34, 0xF2, 0xFF, 0}, camera("Mono12", {1, 2})), {0x234, 0xFF}));
}

TEST_P(UnpackStage, rows_of_an_odd_width_run_on_within_a_byte) {
  EXPECT_TRUE(same(unpack({0xBC, 0x3A, 0x12}, camera("Mono12p", {2, 1})), {0xABC, 0x123}));
  expect_every_format({41, 131}, 0);
}

TEST_P(UnpackStage, padding_is_skipped) { expect_every_format({41, 131}, 267); }

TEST_P(UnpackStage, the_last_row_needs_no_padding_and_the_last_group_may_be_whole) {
  EXPECT_TRUE(same(unpack({1, 2, 9, 3, 4}, camera("Mono8", {2, 2}, 3)), {1, 2, 3, 4}));
  EXPECT_TRUE(same(unpack({0xAB, 0x3C, 0x12}, camera("Mono12Packed", {1, 1})), {0xABC}));
}

TEST_P(UnpackStage, settings_that_do_not_fit_the_record_are_refused) {
  EXPECT_TRUE(says(refusal_for(48, {{"width", 8}}), "needs `width` and `height`", "in pixels"));
  EXPECT_TRUE(says(refusal_for(71, camera("Mono12p", {6, 8})), "too few bytes", "gets 71 uint8"));
  EXPECT_TRUE(says(refusal_for(73, camera("Mono12p", {6, 8})), "too many bytes", "`stride`"));
  EXPECT_TRUE(says(refusal_for(96, camera("Mono16", {6, 8}, 8)), "`stride` is short", "in bytes"));
  EXPECT_TRUE(says(refusal_for(48, camera("Mono12P", {6, 8})), "\"Mono12P\"", "Mono12Packed"));
  EXPECT_TRUE(says(refusal_for(48, camera("Mono16", {1 << 28, 1 << 28})), "too few", "correct"));
  EXPECT_TRUE(says(refusal_of("unpack", camera("Mono16", {6, 8})), "gets uint16", "`dtype`"));
}

HEADRACE_ON_EVERY_BACKEND(UnpackStage);

}  // namespace
}  // namespace headrace::test
