// A user's struct, and a map that gives it.
#pragma once

#include <headrace/stage.hpp>

namespace headrace::test {

// It has padding, and a member that is no column.
struct Event {
  u8 kind;
  u32 hidden;
  double energy;
  i16 place;

  template <class Declare>
  void columns(Declare& declare) const {
    declare(place, "place");
    declare(energy, "energy");
    declare(kind, "kind");
  }
};

struct MakeEvents {
  HEADRACE_FN static Event map(float x, u32 index) {
    return {u8(index % 3), index + 7, x, i16(index)};
  }
};

}  // namespace headrace::test
