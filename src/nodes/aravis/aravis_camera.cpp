// Implements `Camera` for GenICam cameras, through Aravis.
#include <algorithm>
#include <atomic>
#include <mutex>
#include <vector>

#include "base/settings.hpp"
#include "nodes/aravis/library.hpp"
#include "nodes/camera.hpp"

namespace headrace::detail {
namespace {

struct Unref {
  void operator()(void* object) const { aravis().g_object_unref(object); }
};

template <class Object>
using Owned = std::unique_ptr<Object, Unref>;

// Calls `step(GError**)`, and gives its error's text, or nothing.
template <class Step>
std::optional<std::string> error_of(Step step) {
  GError* error = nullptr;
  step(&error);
  if (error == nullptr) return std::nullopt;
  const std::unique_ptr<GError, void (*)(GError*)> owner(error, aravis().g_error_free);
  return error->message;
}

// The fake camera is never looked for on a network or a bus: those interfaces are turned off first.
ArvCamera* find_camera(const std::string& id, GError** error) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  const Aravis& arv = aravis();
  for (unsigned i = 0; i < arv.arv_get_n_interfaces(); ++i) {
    const char* name = arv.arv_get_interface_id(i);
    const bool is_wanted = id.starts_with("Fake") == (std::string_view(name) == "Fake");
    (is_wanted ? arv.arv_enable_interface : arv.arv_disable_interface)(name);
  }
  return arv.arv_camera_new(id.c_str(), error);
}

class AravisCamera final : public Camera {
 public:
  AravisCamera(std::string node, const std::string& id) : node_(std::move(node)) {
    call_or_refuse("cannot open the camera " + in_quotes(id),
                   [&](GError** error) { camera_.reset(find_camera(id, error)); });
  }

  // Checks only some of the settings, since what else the camera accepts depends on settings that
  // are not applied yet.
  void inspect(const CameraSource& settings) {
    read_layout();
    if (!settings.pixel_format.empty() && !offers_format(settings.pixel_format)) {
      refuse(node_, "the camera has no `pixel_format` " + settings.pixel_format + "; give another");
    }
    SensorRegion sensor;
    const auto fault = error_of([&](GError** error) {
      arv_.arv_camera_get_sensor_size(camera(), &sensor.width, &sensor.height, error);
    });
    const auto [x, y, width, height] = settings.region;
    if (!fault && (width > sensor.width - x || height > sensor.height - y)) {
      refuse(node_, "`region` " + settings.region.text() +
                        " is past the camera's sensor; give a part of " + sensor.text());
    }
    for (const auto& [name, value] : settings.plain_features()) {
      ArvDevice* device = arv_.arv_camera_get_device(camera());
      // R[ADDRESS] is a register.
      if (name.starts_with("R[") || arv_.arv_device_get_feature(device, name.c_str())) continue;
      refuse(node_, "the camera has no " + in_quotes(name) + "; correct `features`");
    }
  }

  void set_up(const CameraSource& settings) {
    configure(settings);
    read_layout();
    // The stream is created here, and not on the source's thread, so that Aravis's own thread does
    // not inherit that thread's pinning.
    call("cannot open the camera's stream", [&](GError** error) {
      stream_.reset(arv_.arv_camera_create_stream(camera(), nullptr, nullptr, error));
    });
    // The system's own socket buffer is smaller than most frames, and drops the packets of a burst.
    if (arv_.arv_camera_is_gv_device(camera()) != 0) {
      arv_.g_object_set(stream_.get(), "socket-buffer", ARV_GV_STREAM_SOCKET_BUFFER_AUTO,
                        "socket-buffer-size", 0, nullptr);
    }
    const auto on_loss = +[](ArvDevice* /*device*/, std::atomic<bool>* lost) { *lost = true; };
    arv_.g_signal_connect_data(arv_.arv_camera_get_device(camera()), "control-lost",
                               reinterpret_cast<GCallback>(on_loss), &is_lost_, nullptr, {});
  }

  ~AravisCamera() override {
    if (!buffers_.empty() && !is_lost_) arv_.arv_camera_stop_acquisition(camera(), nullptr);
  }

  const FrameLayout& layout() const override { return layout_; }

  void start(std::span<const std::span<std::byte>> buffers) override {
    for (const std::span<std::byte> memory : buffers) {
      const std::size_t number = buffers_.size();
      buffers_.emplace_back(arv_.arv_buffer_new_full(layout_.payload_bytes, memory.data(),
                                                     reinterpret_cast<void*>(number), nullptr));
      give_back(u32(number));
    }
    call("cannot start the camera",
         [&](GError** error) { arv_.arv_camera_start_acquisition(camera(), error); });
  }

  std::optional<CapturedFrame> take() override {
    const Owned<ArvBuffer> buffer(arv_.arv_stream_try_pop_buffer(stream_.get()));
    if (!buffer && is_lost_) throw Error(node_ + ": the camera is gone; check its cable and power");
    if (!buffer) return std::nullopt;
    const int status = arv_.arv_buffer_get_status(buffer.get());
    const bool is_complete = status == ARV_BUFFER_STATUS_SUCCESS;
    // PAYLOAD_NOT_SUPPORTED follows ABORTED, in the versions that have it.
    const bool is_unreadable =
        status == ARV_BUFFER_STATUS_SIZE_MISMATCH || status > ARV_BUFFER_STATUS_ABORTED;
    if (is_complete) offset_ = offset_of_pixels(buffer.get());
    return CapturedFrame{
        u32(reinterpret_cast<std::size_t>(arv_.arv_buffer_get_user_data(buffer.get()))),
        arv_.arv_buffer_get_frame_id(buffer.get()), is_complete, offset_, is_unreadable};
  }

  // The stream takes a reference, and hands it back with the frame.
  void give_back(u32 buffer) override {
    arv_.g_object_ref(buffers_[buffer].get());
    arv_.arv_stream_push_buffer(stream_.get(), buffers_[buffer].get());
  }

 private:
  ArvCamera* camera() const { return camera_.get(); }

  // For a step that a bad setting can make fail. It throws `InputError`, where `call` throws
  // `Error`.
  template <class Step>
  void call_or_refuse(const std::string& problem, Step step) const {
    if (const auto fault = error_of(step)) refuse(node_, problem + ": " + *fault);
  }

  template <class Step>
  void call(const char* problem, Step step) const {
    if (const auto fault = error_of(step)) throw Error(node_ + ": " + problem + ": " + *fault);
  }

  // The features come last, since setting a rate turns the triggers off.
  void configure(const CameraSource& settings) const {
    const auto set = [&](const std::string& what, auto setter, auto... values) {
      call_or_refuse("the camera refuses " + what,
                     [&](GError** error) { setter(camera(), values..., error); });
    };
    arv_.arv_camera_set_range_check_policy(camera(), ARV_RANGE_CHECK_POLICY_ENABLE);
    set("to run continuously", arv_.arv_camera_set_acquisition_mode,
        ARV_ACQUISITION_MODE_CONTINUOUS);
    if (const std::string& name = settings.pixel_format; !name.empty()) {
      set("`pixel_format` " + name, arv_.arv_camera_set_pixel_format_from_string, name.c_str());
    }
    if (const auto [x, y, width, height] = settings.region; width != 0) {
      const std::string what = "`region` " + settings.region.text();
      set(what, arv_.arv_camera_set_region, x, y, width, height);
      if (const SensorRegion taken = region(); taken != settings.region) {
        refuse(node_, "the camera turns " + what + " into " + taken.text() + "; give that");
      }
    }
    if (settings.exposure != Duration::zero()) {
      set("this `exposure`", arv_.arv_camera_set_exposure_time,
          double(settings.exposure.count()) / 1000);
    }
    if (settings.rate != 0) {
      // Aravis would silently use the nearest bound.
      double least = 0;
      double most = 0;
      set("a `rate`", arv_.arv_camera_get_frame_rate_bounds, &least, &most);
      if (settings.rate < least || settings.rate > most) {
        refuse(node_, "the camera refuses `rate` " + number_text(settings.rate) + "; give " +
                          number_text(least) + " to " + number_text(most));
      }
      set("this `rate`", arv_.arv_camera_set_frame_rate, settings.rate);
    }
    // Aravis leaks memory over a list with no feature.
    if (trimmed(settings.features).empty()) return;
    call_or_refuse("the camera refuses one of the `features`", [&](GError** error) {
      arv_.arv_device_set_features_from_string(arv_.arv_camera_get_device(camera()),
                                               settings.features.c_str(), error);
    });
  }

  bool offers_format(const std::string& name) const {
    guint count = 0;
    std::unique_ptr<const char*, void (*)(void*)> names(nullptr, arv_.g_free);
    call("cannot read the camera's pixel formats", [&](GError** error) {
      names.reset(arv_.arv_camera_dup_available_pixel_formats_as_strings(camera(), &count, error));
    });
    return std::ranges::count(std::span(names.get(), count), name) != 0;
  }

  SensorRegion region() const {
    SensorRegion region;
    call("cannot read the camera's region", [&](GError** error) {
      arv_.arv_camera_get_region(camera(), &region.x, &region.y, &region.width, &region.height,
                                 error);
    });
    return region;
  }

  void read_layout() {
    const SensorRegion read = region();
    layout_.shape = {u32(read.height), u32(read.width)};
    call("cannot read the camera's pixel format", [&](GError** error) {
      const char* name = arv_.arv_camera_get_pixel_format_as_string(camera(), error);
      if (name != nullptr) layout_.pixel_format = name;
    });
    call("cannot read the size of a frame", [&](GError** error) {
      layout_.payload_bytes = arv_.arv_camera_get_payload(camera(), error);
    });
  }

  u64 offset_of_pixels(ArvBuffer* buffer) const {
    const ArvBufferPayloadType type = arv_.arv_buffer_get_payload_type(buffer);
    if (type != ARV_BUFFER_PAYLOAD_TYPE_IMAGE && type != ARV_BUFFER_PAYLOAD_TYPE_MULTIPART &&
        type != ARV_BUFFER_PAYLOAD_TYPE_EXTENDED_CHUNK_DATA) {
      refuse(node_,
             "the camera sends no plain images; turn compression and chunks off in `features`");
    }
    SensorRegion sent;
    gint row_padding = 0;
    gint end_padding = 0;
    arv_.arv_buffer_get_image_region(buffer, &sent.x, &sent.y, &sent.width, &sent.height);
    arv_.arv_buffer_get_image_padding(buffer, &row_padding, &end_padding);
    if (u32(sent.height) != layout_.shape.rows || u32(sent.width) != layout_.shape.columns ||
        row_padding != 0) {
      refuse(node_, "the camera has sent the region " + sent.text() + " with rows padded by " +
                        number_text(row_padding) +
                        " bytes; give a `region` that it sends as it is");
    }
    return static_cast<const u8*>(arv_.arv_buffer_get_image_data(buffer, nullptr)) -
           static_cast<const u8*>(arv_.arv_buffer_get_data(buffer, nullptr));
  }

  const Aravis& arv_ = aravis();
  std::string node_;
  FrameLayout layout_;
  u64 offset_ = 0;  // of the last complete frame's pixels
  std::atomic<bool> is_lost_ = false;
  // The stream is declared last so that it is destroyed first, which joins its thread.
  Owned<ArvCamera> camera_;
  std::vector<Owned<ArvBuffer>> buffers_;
  Owned<ArvStream> stream_;
};

}  // namespace

std::unique_ptr<Camera> open_camera(const std::string& node, const CameraSource& settings) {
  auto camera = std::make_unique<AravisCamera>(node, settings.id);
  camera->set_up(settings);
  return camera;
}

FrameLayout inspect_camera(const std::string& node, const CameraSource& settings) {
  AravisCamera camera(node, settings.id);
  camera.inspect(settings);
  return camera.layout();
}

}  // namespace headrace::detail
