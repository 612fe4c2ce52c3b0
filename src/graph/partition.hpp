// One process's part of a pipeline that has several.
#pragma once

#include <headrace/detail/platform/arithmetic.hpp>
#include <headrace/pipeline.hpp>
#include <string>
#include <vector>

#include "graph/process_agreement.hpp"

namespace headrace::detail {

// A stream between processes. Connections that would carry the same records share one.
struct LinkStream {
  std::string name;
  std::vector<u32> senders;  // at most one of these two has several, which take turns
  std::vector<u32> receivers;
  bool feeds_join = false;

  // As this process sees it:
  bool follows_own = false;          // its records have left this process before
  std::vector<u32> returns_as = {};  // the streams that bring all its results back, one for one
};

struct Partition {
  std::vector<Graph::Process> processes;
  u32 self = 0;
  std::vector<LinkStream> link_streams;  // the same in every process
  // By process: whether it is a side branch, without which the others can go on.
  std::vector<bool> is_aside;
  // This process's nodes, with a source or a sink for each link stream. All processes set their
  // nodes up in one order, so none waits for a stream's type from another that waits for it.
  Graph graph;
  Graph whole;  // with the nodes of all processes
  // What all processes must agree on. It leaves out the settings of a node that one process runs
  // alone.
  Fingerprint fingerprint;

  // Whether this process has counted the records that it receives there.
  bool comes_back(u32 link_stream) const;
  bool sends_to_self() const;
};

// For a graph that `check_processes` has passed. Throws `InputError`.
Partition partition(const Graph& graph, u32 self);

}  // namespace headrace::detail
