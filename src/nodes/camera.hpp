// The interface between the `camera` node and a camera's driver.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "nodes/camera_source.hpp"

namespace headrace::detail {

struct FrameLayout {
  std::string pixel_format;
  Shape shape;
  u64 payload_bytes = 0;  // the pixels, and whatever the camera sends with them
};

// A buffer that the camera has finished with.
struct CapturedFrame {
  u32 buffer = 0;
  u64 frame_id = 0;
  bool is_complete = false;
  u64 offset = 0;              // of the pixels
  bool is_unreadable = false;  // incomplete for its kind or size, and not for a lost packet
};

// Its calls throw `Error`. Its destructor stops the camera, which then writes to no buffer.
class Camera {
 public:
  virtual ~Camera() = default;

  virtual const FrameLayout& layout() const = 0;
  // Each buffer holds a payload. They are numbered from 0.
  virtual void start(std::span<const std::span<std::byte>> buffers) = 0;
  // The next filled buffer, if there is one. It does not wait.
  virtual std::optional<CapturedFrame> take() = 0;
  virtual void give_back(u32 buffer) = 0;
};

// Opens a camera and applies the settings. Throws `InputError`. It is in src/nodes/aravis, and null
// in a program that does not link headrace::camera or whose build lacks Aravis.
[[gnu::weak]] std::unique_ptr<Camera> open_camera(const std::string& node,
                                                  const CameraSource& settings);

// The layout that a camera has now. It only reads from the camera, and refuses
// those settings that can be seen not to fit. Otherwise like `open_camera`.
[[gnu::weak]] FrameLayout inspect_camera(const std::string& node, const CameraSource& settings);

}  // namespace headrace::detail
