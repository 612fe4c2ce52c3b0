// The source that the user's own code writes to.
#pragma once

#include <headrace/detail/stage/parameter.hpp>
#include <optional>
#include <string>

#include "base/settings.hpp"
#include "nodes/full_scale.hpp"
#include "run/node_interface.hpp"

namespace headrace::detail {

// The node type `input`.
struct UserSource {
  static constexpr const char* help = "Takes records from a program, through a Writer or Buffers";

  std::optional<Dtype> dtype;
  Extents shape;
  FullScale full_scale;
  u64 first_sequence = 0;
  u32 max_ranges = 0;
  u32 max_range_length = 0;
  BufferPlace buffers = BufferPlace::none;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(dtype, {"dtype", "The samples' type"});
    declare(shape, {"shape", "Samples in a record"});
    full_scale.parameters(declare);
    declare(first_sequence, {"first_sequence", "The first record's number", "", "", 0, 0x1p62});
    declare(max_ranges,
            {"max_ranges", "How many ranges a record may bring", "", "", 0, detail::max_ranges});
    declare(max_range_length,
            {"max_range_length", "How long each may be; by default the record", "samples", "", 1});
    declare(buffers, {"buffers", "Where the program's own buffers lie, if records are read there",
                      "", "none|host|gpu"});
  }

  Source open(const std::string& node) const {
    if (!dtype || shape.extents.empty()) {
      refuse(node, "needs `dtype` and `shape`, such as int32 and 60000");
    }
    if (max_range_length != 0 && max_ranges == 0) {
      refuse(node, "`max_range_length` is for ranges that records bring; set `max_ranges` too");
    }
    SourceSpec source_spec{node,
                           full_scale.applied_to({element_of(*dtype), shape}, node),
                           first_sequence,
                           max_ranges,
                           max_range_length,
                           {},
                           false,
                           buffers};
    source_spec.resume_from = first_sequence;
    return {source_spec, {}};
  }
};

}  // namespace headrace::detail
