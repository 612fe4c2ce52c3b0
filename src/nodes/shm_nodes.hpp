// The node types that another process writes to and reads from, through shared memory.
#pragma once

#include <headrace/detail/stage/parameter.hpp>
#include <optional>
#include <string>

#include "run/node_interface.hpp"

namespace headrace::detail {

struct ShmSettings {
  std::string name;
  u32 depth = 0;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(name, {"name", "What the other process attaches to"});
    declare(depth, {"depth", "Slots in the shared ring; by default 256 MiB of them, up to 8192", "",
                    "", 1, 0x1p20});
  }
};

// The node type `shm`.
struct ShmSource : ShmSettings {
  static constexpr const char* help = "Takes records from another process, through shared memory";

  std::optional<Dtype> dtype;
  Extents shape;

  template <class Declare>
  void parameters(Declare& declare) {
    ShmSettings::parameters(declare);
    declare(dtype, {"dtype", "The samples' type; by default the first producer's"});
    declare(shape, {"shape", "Samples in a record; by default the first producer's"});
  }

  Source open(const std::string& node, const Startup& startup) const;
};

// The node type `shm_sink`.
struct ShmSink : ShmSettings {
  static constexpr const char* help = "Hands results to another process, through shared memory";

  Sink open(const std::string& node) const;
};

}  // namespace headrace::detail
