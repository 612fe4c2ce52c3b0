// Generates the source text of a plan's kernel, compiles it, and caches the result.
#include "backend/cuda/compiler.hpp"

#include <algorithm>
#include <headrace/error.hpp>
#include <sstream>
#include <vector>

#include "backend/compiler_text.hpp"
#include "backend/cuda/cuda_headers.hpp"
#include "backend/cuda/executor.hpp"
#include "backend/cuda/nvrtc.hpp"
#include "backend/cuda/stage_includes.hpp"
#include "backend/cuda/timeline.hpp"
#include "backend/source_files.hpp"
#include "backend/users_header.hpp"
#include "base/text.hpp"
#include "plan/shared_memory_budget.hpp"

namespace headrace::detail {
namespace {

constexpr u64 max_table_bytes = u64{60} * 1024;
constexpr u32 most_warps_apart = 5;

struct Sources : NvrtcInput {
  StageIncludes stages;
};

// A chain that works with shapes is compiled for them, which spares it divisions and most of its
// addressing. Others share a kernel among all lengths.
std::string sizes_of(const Plan& plan, const RolePlan& role, const CheckedNode& node) {
  const auto has_shape = [&](u32 index) {
    return plan.checked.nodes[index].stage.facts.needs_shape;
  };
  if (role.ranged || std::ranges::none_of(role.nodes, has_shape) || node.stage.facts.is_map ||
      plan.checked.format_of(node.inputs[0]).varies || node.outputs.empty()) {
    return "";
  }
  const Shape shape = plan.checked.shape_into(node);
  std::string text;
  for (const u32 number :
       {shape.rows, shape.columns, node.requirements.items, node.requirements.capacities[0]}) {
    text += ", " + number_text(number);
  }
  return text;
}

std::string place_of(const Plan& plan, const RolePlan& role, const CheckedNode& node) {
  if (!node.stage.source.takes_place) return "";
  return has_pinned_arrays_on_chip(plan, role) ? "<true>" : "<false>";
}

std::string chain_of(const Plan& plan, const RolePlan& role, const StageIncludes& stages) {
  std::vector<std::string> steps;
  bool follows_map = false;
  for (const u32 index : role.nodes) {
    const CheckedNode& node = plan.checked.nodes[index];
    const bool is_checked = !node.is_connection_stage() &&
                            std::ranges::any_of(node.inputs, [&](const NodeInput& input) {
                              return plan.checked.format_of(input).full_scale != 0;
                            });
    const std::string stage = "ChainedStage<" + stages.types.at(&node) +
                              place_of(plan, role, node) + ", " + type_name(node.stage.sample) +
                              (is_checked ? ", true" : ", false") + sizes_of(plan, role, node) +
                              ">";
    const bool is_map = node.stage.facts.is_map;
    if (is_map && follows_map) {
      steps.back().insert(steps.back().size() - 1, ", " + stage);
    } else {
      steps.push_back(is_map ? "Maps<" + stage + ">" : stage);
    }
    follows_map = is_map;
  }
  return "Chain<" + joined(steps, ", ") + ">";
}

// See `CompiledMode` in role_layout.hpp.
std::string mode_text(RingMode mode) {
  std::vector<std::string> fields;
  for (const u32 field : {u32(mode.kind), u32(mode.when_full), u32(mode.use), u32{mode.port},
                          u32{mode.is_remote}, u32{mode.has_remote_body}, u32{mode.is_narrow}}) {
    fields.push_back(number_text(field));
  }
  return "CompiledMode<" + joined(fields, ", ") + ">";
}

// The first arguments of its `RoleEntry`.
std::string code_of(const Plan& plan, const RolePlan& role, const StageIncludes& stages) {
  std::vector<std::string> in_rings;
  std::vector<std::string> out_rings;
  for (u32 i = 0; i < role.in_rings.size(); ++i)
    in_rings.push_back(mode_text(plan.in_mode(role, i)));
  for (u32 i = 0; i < role.out_rings.size(); ++i) {
    out_rings.push_back(mode_text(plan.out_mode(role, i)));
  }
  return (role.warp ? "Warp" : "Block<" + number_text(role.threads) + ">") + ", CompiledConfig<" +
         number_text(role.traits) + ", " + number_text(role.is_mirrored() ? role.units : 1) +
         ", CompiledModes<" + joined(in_rings, ", ") + ">, CompiledModes<" +
         joined(out_rings, ", ") + ">>, " + chain_of(plan, role, stages);
}

// Roles that are alike are compiled once. They then look up where their rings lie, which a warp's
// tiny records notice, so a few of those are compiled apart.
std::vector<std::string> entries_of(const Plan& plan, u32 grid, const StageIncludes& stages) {
  std::vector<std::string> entries;
  std::map<std::string, u64> entry_with;  // by code
  u32 warps = 0;
  u32 place = 0;
  u64 first_end = 0;
  for (const u32 index : plan.roles_in(grid)) {
    const RolePlan& role = plan.roles[index];
    const std::string code = code_of(plan, role, stages);
    if (!entry_with.contains(code) || (role.warp && ++warps <= most_warps_apart)) {
      entry_with[code] = entries.size();
      entries.push_back("RoleEntry<" + code + ">");
    }
    std::string& entry = entries[entry_with[code]];
    entry.insert(entry.size() - 1,
                 ", RolePlace<" + number_text(place++) + ", " + number_text(first_end) + ">");
    first_end += role.in_rings.size() + role.out_rings.size();
  }
  return entries;
}

// Fused multiply-adds stay off, as they do on the CPU, so that both round alike.
Sources program_for(const Plan& plan, const std::string& target, u32 grid) {
  Sources program;
  program.options = {"--gpu-architecture=" + target, "--std=c++20", "--fmad=false",
                     "--device-as-default-execution-space", "--ptxas-options=--verbose"};
  if (wants_timeline()) program.options.emplace_back("-DHEADRACE_TIMELINE");
  std::vector<const CheckedNode*> nodes;
  for (const u32 role : plan.roles_in(grid)) {
    for (const u32 node : plan.roles[role].nodes) nodes.push_back(&plan.checked.nodes[node]);
  }
  program.stages = include_stages(program, nodes);
  std::vector<std::string> threads;
  u64 ends = 0;
  for (const u32 index : plan.roles_in(grid)) {
    const RolePlan& role = plan.roles[index];
    threads.push_back(number_text(role.threads));
    ends += role.in_rings.size() + role.out_rings.size();
  }
  if (threads.size() * sizeof(RoleLayout) + ends * sizeof(RingView) > max_table_bytes) {
    throw InputError(
        "the plan's " + number_text(ends) +
        " ring ends are more than one kernel can hold; fuse stages, or split the pipeline");
  }
  // cuda_code.hpp takes the keywords for these attributes away.
  std::ostringstream text;
  text << "namespace headrace::detail {\n"
       << "extern \"C\" {\n"
       << "__constant__ KernelTables<" << threads.size() << ", " << ends << "> " << tables_name
       << "{};\n"
       << "__attribute__((global)) void __attribute__((launch_bounds(" << plan.block_threads(grid)
       << ", 1))) " << entry_point
       << "(const __grid_constant__ Lease lease, HostCommands* commands) {\n";
  if (program.stages.has_cuda_code)
    text << "  place_block<" << joined(threads, ", ") << ">(" << tables_name << ".role_layouts);\n";
  text << "  serve_grid<" << joined(entries_of(plan, grid, program.stages), ",\n    ")
       << ">(lease, commands, " << tables_name << ");\n"
       << "}\n}\n}\n";
  program.text += text.str();
  return program;
}

// The number before `words` in the assembler's report, which has the kernel's own first.
std::string figure(std::string_view log, std::string_view words) {
  const std::string_view before = log.substr(0, log.find(words));
  return before.size() == log.size() ? "0" : std::string(before.substr(before.rfind(' ') + 1));
}

// For an error that comes of CUDA's headers. Empty for any other.
std::string cure_for_headers(std::string_view error) {
  constexpr std::string_view words = "open source file \"";
  const std::size_t at = error.find(words);
  if (at == std::string_view::npos) return "";
  const std::string_view name = error.substr(at + words.size());
  if (is_cuda_header(name.substr(0, name.find('"')))) return cure_for_missing_cuda_header();
  if (error.substr(0, at).find("/cub/") == std::string_view::npos) return "";
  return "; include only CUB's algorithms for a warp or a block, and take those of CUDA 12.9 or "
         "later";
}

NvrtcOutput compile(const Sources& program) {
  NvrtcOutput output = run_nvrtc(program);
  if (!output.ptx.empty()) return output;
  // The assembler gives no error message for too much static shared memory.
  const u64 shared_bytes = to_number<u64>(figure(output.log, " bytes smem")).value_or(0);
  if (shared_bytes <= max_static_shared_bytes) {
    const std::string error = compile_error("the GPU", output.log);
    throw InputError(error + cure_for_headers(error));
  }
  throw InputError("the __shared__ variables of " + joined(program.stages.users_nodes, ", ") +
                   " and of Headrace take " + bytes_text(shared_bytes) + ", past CUDA's limit of " +
                   bytes_text(max_static_shared_bytes) + "; take the memory from a Scratch");
}

// For a GPU that NVRTC does not know, the last generation before it. A driver can assemble that PTX
// for any later one.
int known_architecture(int architecture) {
  const std::vector<int>& known = nvrtc().architectures;
  const auto found = std::find_if(known.rbegin(), known.rend(), [&](int other) {
    return other == architecture || (other < architecture && other % 10 == 0);
  });
  if (found != known.rend()) return *found;
  throw CudaAbsent(nvrtc().name() + " is too new for a GPU of sm_" + number_text(architecture) +
                   "; name an older one's folder in HEADRACE_NVRTC_PATH");
}

// The cache key. It has no paths but those of a user's header and of any CUDA headers that it
// includes, so a cache serves any machine with the same NVRTC.
std::string key_of(const Sources& program, int architecture) {
  std::string headers = program.stages.cuda_headers_versions;
  for (const auto& [name, text] : program.headers) headers += name + digest(text);
  std::string key = nvrtc().name() + " for sm_" + number_text(architecture) + " " +
                    joined(program.options, " ") + "\n" + program.text + digest(headers);
  for (const StageSource* source : program.stages.files) key += source->contents;
  return key;
}

// Whether the key has all that NVRTC has read of the user's files.
bool is_cacheable(const Sources& program) {
  bool is_complete = true;
  for (const StageSource* source : program.stages.files) {
    is_complete &= read_again(source->files, source->contents).is_complete;
  }
  return is_complete;
}

// A cache entry is the usage and the static shared bytes, on a line each, and then the code.
Kernel kernel_in(std::string_view entry) {
  const auto line = [&] {
    const std::string_view text = entry.substr(0, entry.find('\n'));
    entry.remove_prefix(std::min(text.size() + 1, entry.size()));
    return text;
  };
  const std::string_view usage = line();
  const u32 shared_bytes = to_number<u32>(line()).value_or(0);
  return {std::string(entry), std::string(usage), shared_bytes};
}

}  // namespace

bool compiles_clusters(int architecture) try {
  return known_architecture(architecture) >= 90 && nvrtc().major * 100 + nvrtc().minor >= 1201;
} catch (const CudaAbsent&) {
  return false;
}

std::string ptx_of(const Plan& plan, int architecture, u32 grid) {
  return compile(program_for(plan, "compute_" + number_text(architecture), grid)).ptx;
}

Kernel cached_kernel(const Plan& plan, int architecture, const KernelCache& cache, u32 grid) {
  const int known = known_architecture(architecture);
  const Sources program = program_for(plan, "sm_" + number_text(known), grid);
  const std::string key = key_of(program, architecture);
  std::optional<std::string> entry = cache.load(key);
  if (!entry) {
    const auto [log, ptx, cubin] = compile(program);
    entry = figure(log, " registers") + " registers, " + figure(log, " bytes stack frame") +
            " bytes of stack\n" + figure(log, " bytes smem") + "\n" +
            (known == architecture ? cubin : ptx);
    if (is_cacheable(program)) cache.store(key, *entry);
  }
  return kernel_in(*entry);
}

u32 static_shared_bytes_of(const Plan& plan, int architecture, u32 grid) {
  return cached_kernel(plan, architecture, KernelCache(), grid).static_shared_bytes;
}

std::string inspect_kernel(const Plan& plan, int architecture, u32 grid) {
  if (plan.units_on(grid) == 0) return "";
  const Kernel kernel = cached_kernel(plan, architecture, KernelCache(), grid);
  const int known = known_architecture(architecture);
  return "sm_" + number_text(architecture) + ", " + number_text(plan.block_threads(grid)) +
         " threads a block, " + kernel.usage + ", " +
         bytes_text(plan.shared_bytes(grid) + kernel.static_shared_bytes) +
         " of shared memory, by " + nvrtc().name() +
         (known == architecture
              ? ""
              : ", which is older than the GPU and gives it PTX for sm_" + number_text(known));
}

}  // namespace headrace::detail
