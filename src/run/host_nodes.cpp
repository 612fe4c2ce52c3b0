// Starts the threads of sources and sinks, and looks the program's inputs and outputs up by name.
#include "run/host_nodes.hpp"

#include <utility>

#include "base/settings.hpp"

namespace headrace::detail {
namespace {

void check_element(std::string_view node, const Element& wanted, const Element& carried) {
  if (wanted == carried || wanted.columns.empty()) return;
  refuse(node, "carries " + text_of(carried) + ", not " + text_of(wanted) + "; ask for that type");
}

[[noreturn]] void refuse_end(std::string_view node, const char* type,
                             const std::vector<std::string>& names) {
  throw InputError(in_quotes(node) + " is not a node of type " + type + " in this run" +
                   suggestion(node, names));
}

}  // namespace

void HostNodes::prepare_sinks(const Plan& plan) const {
  for (const auto& [role, output] : sinks) {
    if (!output->sink.prepare || output->is_open) continue;
    output->sink.prepare(output->end->format(), plan.first_node(plan.roles[role]).resume_from);
  }
}

// A sink that was not prepared can still refuse the run, so it opens before any file changes.
void HostNodes::open_sinks() const {
  for (const bool is_prepared : {false, true}) {
    for (const auto& [role, output] : sinks) {
      if (!output->sink.open || output->is_open || bool(output->sink.prepare) != is_prepared)
        continue;
      output->drain = output->sink.open(output->end->format());
      output->is_open = true;
    }
  }
}

void HostNodes::start_sinks(const NodeContext& node_context, CorePool& cores) const {
  for (const auto& [role, output] : sinks) {
    if (!output->drain) continue;
    output->delivery->node_context = node_context;
    output->thread.emplace(
        "headrace-sink",
        [drain = std::exchange(output->drain, {}), end = output->end, delivery = output->delivery] {
          try {
            drain(Reader<std::byte>(end), *delivery);
          } catch (const StalledOutput&) {
            if (!end->is_on_side_branch()) end->fail(std::current_exception());
          } catch (...) {
            end->fail(std::current_exception());
          }
        },
        cores.next());
  }
}

void HostNodes::start_sources(const std::shared_ptr<RunState>& run_state,
                              const NodeContext& node_context, CorePool& cores,
                              const std::function<bool(u32 role)>& is_due) const {
  for (const auto& [role, input] : sources) {
    if (input->source.is_users() || input->thread || !is_due(role)) continue;
    input->thread.emplace(
        "headrace-source",
        [source = input->source, end = input->end, buffers = input->buffers,
         stopping = input->stopping, run_state, node_context] {
          try {
            if (source.lend) source.lend(Buffers(buffers), *stopping, node_context);
            if (source.play) source.play(*end, *stopping, node_context);
          } catch (...) {
            run_state->report(std::current_exception());
          }
          end->close();
        },
        cores.next());
  }
}

std::shared_ptr<SourceNode> HostNodes::source_named(std::string_view node) const {
  for (const auto& [role, input] : sources) {
    if (input->source.source_spec.node == node) return input;
  }
  return nullptr;
}

std::shared_ptr<SinkNode> HostNodes::sink_named(std::string_view node) const {
  for (const auto& [role, output] : sinks) {
    if (output->sink.node == node) return output;
  }
  return nullptr;
}

const SourceNode& HostNodes::users_source(std::string_view node, bool has_buffers) const {
  std::vector<std::string> names;
  for (const auto& [role, input] : sources) {
    const Source& source = input->source;
    if (!source.is_users() || names.emplace_back(source.source_spec.node) != node) continue;
    if (has_buffers == bool(input->buffers)) return *input;
    refuse(node, has_buffers ? "has no `buffers`; set them to host or gpu"
                             : "has `buffers`, and so no writer; ask the run for its buffers");
  }
  refuse_end(node, "input", names);
}

std::shared_ptr<WriterCore> HostNodes::writer(std::string_view node, const Element& element) const {
  const SourceNode& input = users_source(node, false);
  check_element(node, element, input.source.source_spec.format.element);
  return input.end;
}

std::shared_ptr<BuffersCore> HostNodes::buffers(std::string_view node) const {
  return users_source(node, true).buffers;
}

std::shared_ptr<ReaderCore> HostNodes::reader(std::string_view node, const Element& element) const {
  std::vector<std::string> names;
  for (const auto& [role, output] : sinks) {
    if (output->sink.open || names.emplace_back(output->sink.node) != node) continue;
    check_element(node, element, output->end->format().element);
    return output->end;
  }
  refuse_end(node, "output", names);
}

StreamType HostNodes::type_of(std::string_view node) const {
  std::map<std::string, StreamType, std::less<>> types;
  const auto add = [&](const std::string& name, const Format& format, bool on_gpu) {
    types[name] = {format.element, format.shape.extents, format.varies, on_gpu};
  };
  for (const auto& [role, input] : sources) {
    const SourceSpec& spec = input->source.source_spec;
    if (input->source.is_users()) add(spec.node, spec.format, spec.buffers == BufferPlace::gpu);
  }
  for (const auto& [role, output] : sinks) {
    if (!output->sink.open) add(output->sink.node, output->end->format(), output->end->is_on_gpu());
  }
  if (const auto found = types.find(node); found != types.end()) return found->second;
  std::vector<std::string> names;
  for (const auto& entry : types) names.push_back(entry.first);
  refuse_end(node, "input or output", names);
}

std::map<std::string, std::string> HostNodes::source_paths() const {
  std::map<std::string, std::string> paths;
  for (const auto& [role, each] : sources) paths[each->source.source_spec.node] = each->source.path;
  return paths;
}

}  // namespace headrace::detail
