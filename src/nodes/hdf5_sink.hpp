// The sink that writes an HDF5 file.
#pragma once

#include <string>

#include "nodes/sink_file.hpp"
#include "run/node_interface.hpp"

namespace headrace::detail {

// The node type `hdf5`.
struct Hdf5Sink : FileSinkSettings {
  static constexpr const char* help = "Writes the records, with their times and flags, as HDF5";

  std::string dataset = "values";

  template <class Declare>
  void parameters(Declare& declare) {
    declare_file(declare, "The HDF5 file");
    declare(dataset, {"dataset", "The name of the values' dataset, such as run1/peaks"});
  }

  Sink open(const std::string& node) const;
};

}  // namespace headrace::detail
