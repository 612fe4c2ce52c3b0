// The settings that the `shm` source and the `shm_sink` sink share.
#pragma once

#include <headrace/detail/stage/parameter.hpp>
#include <string>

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

}  // namespace headrace::detail
