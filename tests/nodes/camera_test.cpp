// Tests the camera source on a scripted camera, for what Aravis's fake one cannot show: gaps in the
// frame ids, incomplete frames and packed formats.
#include "nodes/camera.hpp"

#include <gmock/gmock.h>

#include <deque>
#include <headrace/headrace.hpp>

#include "base/text.hpp"

namespace headrace::detail {
namespace {

int cameras_set_up = 0;

// Its id lists the frames' ids, with "?" for one that is incomplete and "!" for one that is
// unreadable. Frame n has pixels of n.
class ScriptedCamera final : public Camera {
 public:
  explicit ScriptedCamera(const CameraSource& settings)
      : script_(settings.id),
        ids_(split(script_, " ")),
        layout_{settings.pixel_format, {2, 4}, 16} {}

  const FrameLayout& layout() const override { return layout_; }
  void give_back(u32 buffer) override { free_.push_back(buffer); }

  void start(std::span<const std::span<std::byte>> buffers) override {
    buffers_.assign(buffers.begin(), buffers.end());
    for (u32 i = 0; i < buffers.size(); ++i) give_back(i);
  }

  std::optional<CapturedFrame> take() override {
    if (free_.empty() || sent_ == ids_.size()) return std::nullopt;
    const u32 buffer = free_.front();
    free_.pop_front();
    std::ranges::fill(buffers_[buffer], std::byte(sent_));
    const std::string_view word = ids_[sent_++];
    const std::optional<u64> id = to_number<u64>(word);
    return CapturedFrame{buffer, id.value_or(0), id.has_value(), 0, word == "!"};
  }

 private:
  std::string script_;
  std::vector<std::string_view> ids_;
  FrameLayout layout_;
  std::vector<std::span<std::byte>> buffers_;
  std::deque<u32> free_;
  u64 sent_ = 0;
};

struct Captured {
  std::vector<u64> sequences;
  std::vector<u32> flags;
  u64 frame_bytes = 0;
  Counters counters;
};

Captured capture(const std::string& ids, u64 frames, const char* format = "Mono8",
                 bool packed = false) {
  Pipeline pipeline;
  const Node camera = pipeline.add("camera", "camera",
                                   {{"id", ids},
                                    {"frames", frames},
                                    {"depth", 2},
                                    {"pixel_format", format},
                                    {"packed", packed}});
  pipeline.connect(camera.out, pipeline.add("out", "output").in);
  Run run(pipeline, {.backend = Backend::cpu});
  const auto reader = run.reader<u8>("out");
  Captured captured;
  while (const auto result = reader.take(std::chrono::seconds(60))) {
    EXPECT_EQ(result.values.back(), captured.sequences.size());
    captured.sequences.push_back(result.sequence);
    captured.flags.push_back(result.flags);
    captured.frame_bytes = result.values.size();
  }
  run.stop();
  captured.counters = run.counters();
  EXPECT_EQ(captured.counters.records, frames);
  return captured;
}

std::string repeated(const std::string& word, u64 count) {
  return joined(std::vector(count, word), " ");
}

TEST(Cameras, ids_that_wrap_or_start_anew_lose_nothing) {
  EXPECT_EQ(capture("65534 65535 1 2", 4).counters.lost, 0);
  EXPECT_EQ(capture("65534 65535 65536 65537", 4).counters.lost, 0);
  EXPECT_EQ(capture("18446744073709551615 1 2 0 0", 5).counters.lost, 0);
}

TEST(Cameras, a_gap_in_the_ids_is_lost) {
  const Captured wrapped = capture("65535 2", 3);
  EXPECT_THAT(wrapped.sequences, testing::ElementsAre(0, 2));
  EXPECT_THAT(wrapped.flags, testing::ElementsAre(0, RecordFlag::after_loss));
  EXPECT_EQ(wrapped.counters.lost, 1);
  EXPECT_EQ(capture("4294967295 8589934592", (u64{1} << 32) + 2).counters.lost, u64{1} << 32);
  EXPECT_EQ(capture("1 100", 5).counters.lost, 4);
}

TEST(Cameras, an_incomplete_frame_is_flagged_and_counted_and_is_not_lost) {
  const Captured captured = capture("7 ? 9 ? 12", 6);
  EXPECT_THAT(captured.flags, testing::ElementsAre(0, RecordFlag::incomplete, 0,
                                                   RecordFlag::incomplete, RecordFlag::after_loss));
  EXPECT_EQ(captured.counters.incomplete, 2);
  EXPECT_EQ(captured.counters.lost, 1);
}

TEST(Cameras, frames_that_cannot_be_read_end_the_run) {
  const auto fails = testing::ThrowsMessage<Error>(testing::HasSubstr("Aravis cannot read"));
  EXPECT_THAT([] { capture(repeated("?", 40), 40); }, fails);
  EXPECT_THAT([] { capture("! !", 2); }, fails);
  EXPECT_THAT([] { capture("1 " + repeated("!", 40), 41); }, fails);
}

TEST(Cameras, a_stretch_of_bad_frames_does_not_end_the_run) {
  EXPECT_EQ(capture("! 2 ! " + repeated("?", 40) + " 44", 44).counters.incomplete, 42);
}

TEST(Cameras, a_check_does_not_set_the_camera_up) {
  Pipeline pipeline;
  const Node camera = pipeline.add("camera", "camera", {{"id", "1"}, {"pixel_format", "Mono16"}});
  pipeline.connect(camera.out, pipeline.add("out", "output").in);
  const int before = cameras_set_up;
  EXPECT_THAT(pipeline.check({.backend = Backend::cpu}), testing::HasSubstr("2x4 uint16"));
  EXPECT_EQ(cameras_set_up, before);
}

TEST(Cameras, a_pixel_is_saturated_at_the_end_of_its_format) {
  // Each byte of frame n is n, so its pixels are 257 n.
  const auto clean_frames = [](Settings settings) {
    settings.insert({{"id", repeated("1", 70)}, {"frames", 70}, {"depth", 2}});
    Pipeline pipeline;
    const Node camera = pipeline.add("camera", "camera", settings);
    const Node convert = pipeline.add("convert", "convert");
    pipeline.connect(camera.out, convert.in);
    pipeline.connect(convert.out, pipeline.add("out", "output").in);
    const headrace::Run run(pipeline, {.backend = Backend::cpu});
    u32 count = 0;
    while (const auto result = run.reader<float>("out").take(std::chrono::seconds(60))) {
      count += result.flags == RecordFlag::saturated ? 0 : 1;
    }
    return count;
  };
  EXPECT_EQ(clean_frames({{"pixel_format", "Mono10"}}), 4);
  EXPECT_EQ(clean_frames({{"pixel_format", "Mono12"}}), 16);
  EXPECT_EQ(clean_frames({{"pixel_format", "Mono14"}}), 64);
  EXPECT_EQ(clean_frames({{"pixel_format", "Mono16"}}), 70);
  EXPECT_EQ(clean_frames({{"pixel_format", "Mono16"}, {"full_scale", 514}}), 2);
}

TEST(Cameras, a_packed_format_is_delivered_as_bytes_only_where_that_is_asked_for) {
  EXPECT_EQ(capture("1", 1, "Mono12p", true).frame_bytes, 12);
  EXPECT_THROW(capture("1", 1, "Mono12p"), InputError);
}

}  // namespace

// This program does not link headrace::camera.
std::unique_ptr<Camera> open_camera(const std::string& /*node*/, const CameraSource& settings) {
  ++cameras_set_up;
  return std::make_unique<ScriptedCamera>(settings);
}

FrameLayout inspect_camera(const std::string& /*node*/, const CameraSource& /*settings*/) {
  return {"Mono8", {2, 4}, 8};
}

}  // namespace headrace::detail
