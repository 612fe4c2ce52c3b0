// The sink that another process reads from, through shared memory.
#pragma once

#include <string>

#include "nodes/shm_settings.hpp"
#include "run/node_interface.hpp"

namespace headrace::detail {

// The node type `shm_sink`.
struct ShmSink : ShmSettings {
  static constexpr const char* help = "Hands results to another process, through shared memory";

  Sink open(const std::string& node) const;
};

}  // namespace headrace::detail
