// The processes that a pipeline names. All throw `InputError`.
#pragma once

#include <headrace/detail/platform/arithmetic.hpp>
#include <headrace/pipeline.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace headrace::detail {

inline constexpr u32 max_processes = 255;

std::pair<std::string, std::string> host_and_port(const Graph::Process& process);

// Moves the setting `process` out of the vertex's settings.
void take_processes(Graph::Vertex& vertex);

// The processes that run a node, as rising numbers.
std::vector<u32> processes_of(const Graph& graph, const std::string& node);

// Checks that each node has a process, and that each connection suits the processes at its ends.
void check_processes(const Graph& graph);

// Which of the pipeline's processes this one is. Empty if it is to run every node.
std::optional<u32> own_process(const Graph& graph, const RunOptions& options);

// A line for each connection between processes, for people.
std::string link_streams_text(const Graph& graph);

}  // namespace headrace::detail
