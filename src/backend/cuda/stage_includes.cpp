// Orders a kernel's includes, and decides which of the users' headers get a namespace. Headrace's
// own come first, where no macro of a user's can reach them.
#include "backend/cuda/stage_includes.hpp"

#include <algorithm>
#include <array>

#include "backend/cuda/cuda_headers.hpp"
#include "backend/embedded_headers.hpp"
#include "backend/users_header.hpp"
#include "base/node_error.hpp"
#include "base/text.hpp"

namespace headrace::detail {
namespace {

constexpr std::array standard_headers{"cmath",    "cstddef", "cstdint", "limits",
                                      "cfloat",   "climits", "math.h",  "stddef.h",
                                      "stdint.h", "float.h", "limits.h"};
// CUDA code includes these for `assert` and `printf`, which NVRTC has built in.
constexpr std::array empty_headers{"cassert",  "cstdio",  "cstdlib",
                                   "assert.h", "stdio.h", "stdlib.h"};

// CUB's own cub.cuh also has the algorithms that a host launches, which NVRTC refuses.
std::string cub_within_a_block() {
  std::string text;
  for (const std::string name : {"block/block_adjacent_difference",
                                 "block/block_discontinuity",
                                 "block/block_exchange",
                                 "block/block_histogram",
                                 "block/block_load",
                                 "block/block_merge_sort",
                                 "block/block_radix_rank",
                                 "block/block_radix_sort",
                                 "block/block_reduce",

                                 "block/block_scan",
                                 "block/block_shuffle",
                                 "block/block_store",
                                 "warp/warp_exchange",
                                 "warp/warp_load",
                                 "warp/warp_merge_sort",
                                 "warp/warp_reduce",
                                 "warp/warp_scan",
                                 "warp/warp_store",
                                 "thread/thread_operators",
                                 "thread/thread_reduce",
                                 "thread/thread_scan"}) {
    text += "#include <cub/" + name + ".cuh>\n";
  }
  return text;
}

// Users' headers that have a file in common. That file's guard lets it into one namespace only.
struct HeaderGroup {
  std::vector<const CheckedNode*> nodes;
  HeaderOutline outline;
};

std::vector<HeaderGroup> header_groups(const std::vector<const CheckedNode*>& nodes) {
  std::vector<HeaderGroup> groups;
  for (const CheckedNode* node : nodes) {
    if (!node->stage.source.is_users()) continue;
    HeaderGroup joined;
    joined.outline.add(node->stage.source);
    if (joined.outline.has_extern_shared) {
      refuse(node->name,
             "its header has an extern __shared__ array, which would overlay Headrace's own; give "
             "the array a size, or take it from a SharedMemory");
    }
    const auto shared = std::ranges::stable_partition(groups, [&](const HeaderGroup& group) {
      return !have_any_in_common(group.outline.files, joined.outline.files);
    });
    for (const HeaderGroup& group : shared) {
      joined.nodes.insert(joined.nodes.end(), group.nodes.begin(), group.nodes.end());
      joined.outline.add(group.outline);
    }
    joined.nodes.push_back(node);
    groups.erase(shared.begin(), shared.end());
    groups.push_back(std::move(joined));
  }
  // Those that cannot give way take their names first.
  std::ranges::stable_partition(
      groups, [](const HeaderGroup& group) { return group.outline.must_stay_global; });
  return groups;
}

class Includer {
 public:
  explicit Includer(NvrtcInput& program) : program_(program) {}

  StageIncludes include(const std::vector<const CheckedNode*>& nodes) && {
    for (const EmbeddedHeader& header : embedded_headers())
      program_.headers[header.name] = header.text;
    for (const char* name : standard_headers)
      program_.headers[name] = "#include <headrace/detail/platform/standard_library.hpp>\n";
    for (const char* name : empty_headers) program_.headers[name] = "\n";

    const std::vector<HeaderGroup> groups = header_groups(nodes);
    before_text("headrace/detail/engine/kernel_entry.hpp");
    if (std::ranges::any_of(groups, includes_cuda_header)) add_cuda_headers();
    for (const CheckedNode* node : nodes) {
      const StageSource& source = node->stage.source;
      result_.types[node] = "::" + source.type;
      result_.has_cuda_code |= node->stage.facts.is_cuda_only;
      if (source.is_users()) continue;
      if (!source.headers.empty()) before_text(source.headers[0].name);
      if (!source.generated.empty()) add_generated(*node);
    }
    if (!groups.empty()) add_users(groups);
    return std::move(result_);
  }

 private:
  static bool includes_cuda_header(const HeaderGroup& group) {
    return std::ranges::any_of(group.outline.libraries, is_cuda_header);
  }

  // Each header comes in once, since a user's may have no guard.
  void before_text(const std::string& header) {
    const std::string option = "--pre-include=" + header;
    if (std::ranges::count(program_.options, option) == 0) program_.options.push_back(option);
  }

  void before_text(const std::string& stem, std::string text) {
    const std::string name = "headrace/detail/" + stem + ".hpp";
    program_.headers[name] = std::move(text);
    before_text(name);
  }

  std::string new_name(const char* stem) { return stem + number_text(names_made_++); }

  void name_within(const std::string& name_space, const CheckedNode& node) {
    const std::string alias = new_name("HeadraceStage");
    program_.text += alias_in(name_space, alias, node.stage.source.type);
    result_.types[&node] = "::" + name_space + "::" + alias;
  }

  void add_cuda_headers() {
    const CudaHeaders headers = find_cuda_headers();
    for (const std::string& folder : headers.folders)
      program_.options.push_back("--include-path=" + folder);
    result_.cuda_headers_versions = headers.versions;
    if (!headers.has_cccl) return;
    program_.headers["cub/cub.cuh"] = cub_within_a_block();
    before_text("headrace/detail/platform/standard_beside_cccl.hpp");
  }

  // Nodes with the same text share a type, so that their roles can share code.
  void add_generated(const CheckedNode& node) {
    std::string& name = generated_names_[node.stage.source.generated];
    if (name.empty()) {
      name = new_name("generated_");
      before_text(name,
                  "namespace headrace::" + name + " {\n" + node.stage.source.generated + "\n}\n");
    }
    result_.types[&node] = "::headrace::" + name + "::" + node.stage.source.type;
  }

  void add_users(const std::vector<HeaderGroup>& groups) {
    before_text("headrace/detail/stage/prelude.hpp");
    for (const HeaderGroup& group : groups)
      result_.has_cuda_code |= group.outline.mentions_cuda_only;
    if (result_.has_cuda_code) before_text("headrace/detail/platform/cuda_code.hpp");
    CppNames taken;
    for (const HeaderGroup& group : groups) {
      const std::vector<std::string> headers = add_sources(group);
      if (group.outline.needs_namespace(taken)) {
        const std::string name = new_name("headrace_user_");
        before_text(name, group.outline.in_namespace(name, headers));
        for (const CheckedNode* node : group.nodes) name_within(name, *node);
      } else {
        for (const std::string& header : headers) before_text(header);
        taken.insert(group.outline.names.begin(), group.outline.names.end());
      }
      for (const CheckedNode* node : group.nodes) check_layout(*node);
    }
  }

  // Returns the headers that declare the group's stages.
  std::vector<std::string> add_sources(const HeaderGroup& group) {
    std::vector<std::string> headers;
    for (const CheckedNode* node : group.nodes) {
      const StageSource& source = node->stage.source;
      result_.users_nodes.push_back(node->name);
      const std::string first = source.path.empty() ? source.headers[0].name : source.path;
      if (std::ranges::count(headers, first) != 0) continue;
      headers.push_back(first);
      if (!source.path.empty()) result_.files.push_back(&source);
      for (const CompiledStage::Header& header : source.headers)
        program_.headers.emplace(header.name, header.text);
    }
    return headers;
  }

  // The host fills the struct in, as the CPU's compiler has laid it out.
  void check_layout(const CheckedNode& node) {
    program_.text += "static_assert(sizeof(" + result_.types[&node] +
                     ") == " + number_text(node.stage.facts.bytes) + ", \"" +
                     node.stage.source.type +
                     " has other members on the GPU than on the CPU; put none under an #if\");\n";
  }

  NvrtcInput& program_;
  StageIncludes result_;
  u32 names_made_ = 0;
  std::map<std::string, std::string> generated_names_;  // by text
};

}  // namespace

StageIncludes include_stages(NvrtcInput& program, const std::vector<const CheckedNode*>& nodes) {
  return Includer(program).include(nodes);
}

}  // namespace headrace::detail
