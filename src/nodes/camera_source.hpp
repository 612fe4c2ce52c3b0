// The source that takes frames from a GenICam camera, and its settings.
#pragma once

#include <headrace/detail/stage/parameter.hpp>
#include <string>
#include <utility>
#include <vector>

#include "base/setting_syntax.hpp"
#include "nodes/full_scale.hpp"
#include "run/node_interface.hpp"

namespace headrace::detail {

// A part of the sensor. With no width, it is left as the camera has it.
struct SensorRegion {
  i32 x = 0;
  i32 y = 0;
  i32 width = 0;
  i32 height = 0;

  bool operator==(const SensorRegion&) const = default;
  std::string text() const;
};

void parse(const Value& value, const Parameter& parameter, SensorRegion& out);
Syntax syntax_of(const SensorRegion& value, const Parameter& parameter);

// The node type `camera`. What is not set stays as the camera has it.
struct CameraSource {
  static constexpr const char* help = "Takes frames from a GenICam camera, through Aravis";

  std::string id;
  std::string pixel_format;
  SensorRegion region;
  Duration exposure{};
  double rate = 0;
  std::string features;
  u64 frames = 0;
  u32 depth = 0;
  bool packed = false;
  FullScale full_scale;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(id, {"id", "The camera, as Aravis names it; Fake_1 is its simulated one"});
    declare(pixel_format, {"pixel_format", "As GenICam names it, such as Mono8 or Mono12"});
    declare(region, {"region", "The part of the sensor to read", "pixels"});
    declare(exposure, {"exposure", "How long each frame is exposed"});
    declare(rate, {"rate", "Frames a second, with the triggers off", "Hz", "", 1e-6, 1e9});
    declare(features, {"features", "Other GenICam features, set last, such as 'Gain=2 Gamma=1'"});
    declare(frames, {"frames", "Stop after this many, with those that are lost", "", "", 1});
    declare(depth, {"depth", "Buffers; by default 64 MiB of them, from 4 to 256", "", "", 2, 8192});
    declare(packed, {"packed", "Deliver a packed format's bytes, for an unpack stage"});
    full_scale.parameters(declare);
  }

  // The NAME and VALUE of each of the `features` that has neither quotes nor spaces.
  std::vector<std::pair<std::string, std::string>> plain_features() const;

  // Where the pipeline is only being checked, this changes none of the camera's settings.
  Source open(const std::string& node, const Startup& startup) const;
};

}  // namespace headrace::detail
