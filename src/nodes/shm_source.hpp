// The source that another process writes to, through shared memory.
#pragma once

#include <optional>
#include <string>

#include "nodes/full_scale.hpp"
#include "nodes/shm_settings.hpp"
#include "run/node_interface.hpp"

namespace headrace::detail {

// The node type `shm`.
struct ShmSource : ShmSettings {
  static constexpr const char* help = "Takes records from another process, through shared memory";

  std::optional<Dtype> dtype;
  Extents shape;
  FullScale full_scale;

  template <class Declare>
  void parameters(Declare& declare) {
    ShmSettings::parameters(declare);
    declare(dtype, {"dtype", "The samples' type; by default the first producer's"});
    declare(shape, {"shape", "Samples in a record; by default the first producer's"});
    full_scale.parameters(declare);
  }

  Source open(const std::string& node, const Startup& startup) const;
};

}  // namespace headrace::detail
