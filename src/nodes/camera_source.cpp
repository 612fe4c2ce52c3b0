// Checks a camera's settings, passes its buffers to the run, and counts lost frames.
#include "nodes/camera_source.hpp"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "base/deadline_wait.hpp"
#include "base/settings.hpp"
#include "nodes/camera.hpp"

namespace headrace::detail {
namespace {

struct MonoFormat {
  std::string_view name;
  Dtype dtype;
  u32 packed_bits = 0;
  u32 full_scale = 0;  // where the type has more bits than a pixel
};

constexpr std::array<MonoFormat, 9> mono_formats{{{"Mono8", Dtype::uint8},
                                                  {"Mono8s", Dtype::int8},
                                                  {"Mono10", Dtype::uint16, 0, 1023},
                                                  {"Mono12", Dtype::uint16, 0, 4095},
                                                  {"Mono14", Dtype::uint16, 0, 16383},
                                                  {"Mono16", Dtype::uint16},
                                                  {"Mono10p", Dtype::uint8, 10},
                                                  {"Mono12p", Dtype::uint8, 12},
                                                  {"Mono12Packed", Dtype::uint8, 12}}};

const MonoFormat& mono_format(const std::string& node, const std::string& name, bool packed) {
  const auto* found = std::ranges::find(mono_formats, name, &MonoFormat::name);
  const std::string subject = "the pixel format " + in_quotes(name);
  if (found == mono_formats.end()) {
    refuse(node, subject + (name.starts_with("Mono") ? " cannot be read" : " is not monochrome") +
                     "; set `pixel_format` to one such as Mono8, Mono12 or Mono16");
  }
  if (packed && found->packed_bits == 0)
    refuse(node, subject + " is not packed; leave out `packed`");
  if (!packed && found->packed_bits != 0) {
    refuse(node, subject +
                     " is packed; set `pixel_format` to one such as Mono12, or in a pipeline " +
                     "file set packed = true and add an unpack stage");
  }
  return *found;
}

// Aravis takes a missing value for 0. Text with quotes is left to it.
void check_features(const std::string& node, const std::string& features) {
  if (features.find_first_of("'\"") != std::string::npos) return;
  for (const std::string_view word : split(features, " \t\n")) {
    if (word.empty() || word.substr(0, word.size() - 1).find('=') != std::string::npos) continue;
    refuse(node, "`features` has no value for " + in_quotes(word) +
                     "; give NAME=VALUE, or NAME=1 for a command");
  }
}

// What the settings would make of the camera's present layout.
FrameLayout expected_layout(FrameLayout layout, const CameraSource& settings) {
  if (!settings.pixel_format.empty()) layout.pixel_format = settings.pixel_format;
  if (const SensorRegion& region = settings.region; region.width != 0) {
    layout.shape = {u32(region.height), u32(region.width)};
  }
  for (const auto& [name, value] : settings.plain_features()) {
    if (name == "PixelFormat") layout.pixel_format = value;
    if (name == "Height") layout.shape.rows = to_number<u32>(value).value_or(layout.shape.rows);
    if (name == "Width")
      layout.shape.columns = to_number<u32>(value).value_or(layout.shape.columns);
  }
  return layout;
}

Format frame_format(const std::string& node, const FrameLayout& layout,
                    const CameraSource& settings) {
  const bool packed = settings.packed;
  const MonoFormat& mono = mono_format(node, layout.pixel_format, packed);
  Format format{
      element_of(mono.dtype), {{layout.shape.rows, layout.shape.columns}}, false, mono.full_scale};
  if (packed) format.shape = {{divide_up<u64>(format.size() * mono.packed_bits, 8)}};
  if (format.size() != 0) return settings.full_scale.applied_to(format, node);
  refuse(node, "the camera's frames have no pixels; check `region` and `features`");
}

// How many frames are missing between two ids. Ids have 16 or 64 bits, and skip 0 when they wrap.
// An id that steps back means that the count has restarted.
u64 frames_between(u64 last, u64 next) {
  const u64 top = last <= 0xffff ? 0xffff : ~u64{0};
  const u64 gap = next > last ? next - last - 1 : top - last + std::max<u64>(next, 1) - 1;
  return gap < (next <= last && top == 0xffff ? 0x8000 : u64{1} << 48) ? gap : 0;
}

// Passes buffers from the camera to the run, and back.
class Acquisition {
 public:
  Acquisition(std::string node, std::unique_ptr<Camera> camera, const Buffers& buffers,
              const CameraSource& settings)
      : node_(std::move(node)),
        camera_(std::move(camera)),
        buffers_(buffers),
        frames_left_(settings.frames != 0 ? settings.frames : never) {
    const u64 payload = camera_->layout().payload_bytes;
    const u32 depth = settings.depth != 0 ? settings.depth
                                          : u32(std::clamp<u64>((u64{64} << 20) / payload, 4, 256));
    const u64 bytes = round_up<u64>(payload, 4096);
    const std::span all = buffers_.allocate(depth * bytes);
    for (u32 i = 0; i < depth; ++i) memory_.push_back(all.subspan(i * bytes, bytes));
    camera_->start(memory_);
  }

  void run(const std::atomic<bool>& stopping, u32 spins) {
    std::optional<CapturedFrame> frame;  // a frame that waits for room in the ring
    for (DeadlineWait wait(forever, spins); !stopping && reclaim(); wait.pause()) {
      if (!frame) frame = take();
      if (frames_left_ == 0) return;
      if (!frame || !submit(*frame)) continue;
      frame.reset();
      if (--frames_left_ == 0) return;
      wait = DeadlineWait(forever, spins);
    }
    if (frame) buffers_.count_lost();
  }

 private:
  std::optional<CapturedFrame> take() {
    const std::optional<CapturedFrame> frame = camera_->take();
    if (!frame) return frame;
    check_readable(*frame);
    count_gap_before(*frame);
    return frame;
  }

  // A bad packet can make one frame unreadable, so the run fails only after many in a row. Older
  // versions of Aravis report such frames as merely incomplete, so incomplete frames count too
  // until a complete one has arrived.
  void check_readable(const CapturedFrame& frame) {
    constexpr u64 most_in_a_row = 32;
    if (frame.is_complete) unreadable_ = 0;
    if (frame.is_complete || (last_id_ && !frame.is_unreadable)) return;
    if (++unreadable_ < most_in_a_row && (last_id_ || frames_left_ > 1)) return;
    throw Error(
        node_ + ": the camera has sent " + counted(unreadable_, "frame") +
        " in a row that Aravis cannot read whole; turn compression, chunks and GenDC off in "
        "`features`, and check the link's packet size and speed");
  }

  // An incomplete frame may have missed the packet with its id. Its id is ignored, and it only
  // reduces the number of frames lost in the next gap.
  void count_gap_before(const CapturedFrame& frame) {
    if (!frame.is_complete) {
      ++incomplete_;
      return;
    }
    const u64 gap = last_id_ ? frames_between(*last_id_, frame.frame_id) : 0;
    const u64 lost = std::min(gap - std::min(gap, incomplete_), frames_left_);
    buffers_.count_lost(lost);
    frames_left_ -= lost;
    last_id_ = frame.frame_id;
    incomplete_ = 0;
  }

  bool submit(const CapturedFrame& frame) {
    const Buffer buffer{.memory = memory_[frame.buffer],
                        .offset = frame.offset,
                        .metadata = {.tag = frame.frame_id,
                                     .flags = frame.is_complete ? 0 : RecordFlag::incomplete}};
    const Status status = buffers_.submit(buffer, Duration::zero());
    if (status == Status::invalid) throw Error("the camera has sent a frame that is too short");
    return status == Status::ok;
  }

  // Returns the buffers that the run has finished with to the camera. False once the run takes no
  // more records.
  bool reclaim() {
    for (;;) {
      const auto [status, memory] = buffers_.reclaim(Duration::zero());
      if (status != Status::ok) return status == Status::empty;
      // The buffers lie one after another.
      camera_->give_back(u32((memory.data() - memory_[0].data()) / std::ssize(memory)));
    }
  }

  std::string node_;
  std::unique_ptr<Camera> camera_;
  const Buffers& buffers_;
  u64 frames_left_;
  std::vector<std::span<std::byte>> memory_;
  std::optional<u64> last_id_;  // of the last complete frame
  u64 incomplete_ = 0;          // incomplete frames since then
  u64 unreadable_ = 0;          // unreadable frames since then
};

}  // namespace

std::string SensorRegion::text() const {
  return joined({number_text(x), number_text(y), number_text(width), number_text(height)}, ",");
}

void parse(const Value& value, const Parameter& /*parameter*/, SensorRegion& out) {
  const std::string text = value.text();
  std::vector<i32> numbers;
  for (const std::string_view part : split(text, ",")) {
    numbers.push_back(to_number<i32>(part).value_or(-1));
  }
  if (numbers.size() != 4 || std::ranges::min(numbers) < 0 || numbers[2] == 0 || numbers[3] == 0) {
    throw Unparsable{text, "is not a region; give X,Y,WIDTH,HEIGHT, such as 0,0,640,480"};
  }
  out = {numbers[0], numbers[1], numbers[2], numbers[3]};
}

Syntax syntax_of(const SensorRegion& /*value*/, const Parameter& /*parameter*/) {
  return {"X,Y,WIDTH,HEIGHT", ""};
}

std::vector<std::pair<std::string, std::string>> CameraSource::plain_features() const {
  std::vector<std::pair<std::string, std::string>> pairs;
  bool is_quoted = false;
  for (const std::string_view word : split(features, " \t\n")) {
    const auto quotes = std::ranges::count(word, '"') + std::ranges::count(word, '\'');
    const std::vector<std::string_view> sides = split(word, "=");
    if (!is_quoted && quotes == 0 && sides.size() == 2) pairs.emplace_back(sides[0], sides[1]);
    is_quoted ^= quotes % 2 != 0;
  }
  return pairs;
}

Source CameraSource::open(const std::string& node, const Startup& startup) const {
  if (id.empty()) refuse(node, "names no camera; give its id, as arv-tool-0.8 lists it");
  if (!pixel_format.empty()) mono_format(node, pixel_format, packed);
  if (packed && full_scale.value != 0) {
    refuse(node,
           "`packed` bytes have no `full_scale`; leave it out, and give the stage that "
           "measures the pixels its `saturation`");
  }
  check_features(node, features);
  if (&open_camera == nullptr) {
    refuse(node,
           "this program was built without Aravis; install libaravis-dev, build with "
           "HEADRACE_ARAVIS, and link headrace::camera");
  }
  const auto camera = std::make_shared<std::unique_ptr<Camera>>();
  Source source;
  source.source_spec.node = node;
  source.source_spec.buffers = BufferPlace::host;
  if (startup.is_check()) {
    source.source_spec.format =
        frame_format(node, expected_layout(inspect_camera(node, *this), *this), *this);
  } else {
    *camera = open_camera(node, *this);
    const FrameLayout& layout = (*camera)->layout();
    const Format& format = source.source_spec.format = frame_format(node, layout, *this);
    if (layout.payload_bytes < format.bytes()) {
      refuse(node, "the camera sends " + bytes_text(layout.payload_bytes) + " for a frame of " +
                       format.text() + "; check `region` and `features`");
    }
  }
  source.lend = [node, camera, settings = *this](const Buffers& buffers,
                                                 const std::atomic<bool>& stopping,
                                                 const NodeContext& node_context) {
    Acquisition(node, std::move(*camera), buffers, settings).run(stopping, node_context.spins);
  };
  return source;
}

}  // namespace headrace::detail
