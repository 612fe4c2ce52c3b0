// Describes a launched node as a stage, which the CPU back end calls as it is.
#include "api/launched_node.hpp"

#include "base/settings.hpp"

namespace headrace::detail {
namespace {

struct LaunchedSettings {
  std::optional<Dtype> dtype;
  Extents shape;
  bool capture = true;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(dtype, {"dtype", "The result's type; by default the record's"});
    declare(shape, {"shape", "The result's shape; by default the record's"});
    declare(capture, {"capture", "Replay its work as a CUDA graph, where that can be captured"});
  }
};

// NOLINTNEXTLINE(*-virtual-class-destructor): it is owned as what it is.
class LaunchedCode final : public StageCode {
 public:
  explicit LaunchedCode(std::shared_ptr<const LaunchedCall> call) : call_(std::move(call)) {}

  // The function may have state of its own. Claiming some keeps its records in order, also across a
  // rewiring.
  StageFacts facts() const override {
    return {.bytes = 1, .state_bytes = 1, .needs_shape = true, .gives_axes = true};
  }

  void list_ports(PortLister& lister) const override {
    for (const StreamType* type : {&call_->record_type, &call_->result_type}) {
      lister.port(type == &call_->record_type, u32(type->element.bytes), "");
      for (const Column& column : type->element.columns)
        lister.column(column.name.c_str(), column.dtype, u32(column.offset));
    }
  }

  RecordShape output_shape(const void* /*stage*/, RecordShape /*input*/,
                           u32 /*port*/) const override {
    return Extents{call_->result_type.shape}.shape();
  }

  void flag_samples(const void* stage, const HostTeam& team, Call& call,
                    const StageHeader& stage_header) const override {
    find_copy(call_->record_type.element, true).code->flag_samples(stage, team, call, stage_header);
  }

  void run(const void* /*stage*/, const HostTeam& /*team*/, Call& call,
           const StageHeader& /*stage_header*/) const override {
    (*call_)(nullptr, 0, call.in[0].values, call_->place_result(call));
  }

 private:
  std::shared_ptr<const LaunchedCall> call_;
};

Settings without_own(Settings settings) {
  for (const char* key : {"dtype", "shape", "capture"}) settings.erase(key);
  return settings;
}

FoundCode find_launched(const Graph::Vertex& vertex, const CodeRequest& request) {
  if (!vertex.function) {
    refuse(vertex.name,
           "only the run's own program can give a launched node its function; use add_launched");
  }
  LaunchedSettings settings;
  Binder binder(vertex);
  settings.parameters(binder);
  const Format& record = request.inputs.begin()->second;
  const Format result{settings.dtype ? element_of(*settings.dtype) : record.element,
                      settings.shape.extents.empty() ? record.shape : settings.shape};
  if (!record.varies && (result.size() > max_samples || result.shape.extents.size() > Axes::most)) {
    refuse(vertex.name, "`shape` " + result.shape.text() + " is past the limit of " +
                            number_text(max_samples) + " values in four axes");
  }
  const auto call =
      std::make_shared<const LaunchedCall>(LaunchedCall{vertex.name,
                                                        vertex.function,
                                                        {record.element, record.shape.extents},
                                                        {result.element, result.shape.extents},
                                                        record.bytes(),
                                                        result.bytes(),
                                                        settings.capture});
  const auto translate = [](const Graph::Vertex& own, bool is_change) {
    return is_change ? own.settings : without_own(own.settings);
  };
  return {std::make_shared<LaunchedCode>(call),
          {.type = "", .headers = {}, .path = "", .contents = "", .launched = call},
          translate};
}

}  // namespace

NodeType launched_type() {
  return {{"launched",
           "Calls a program's function, which gets a CUDA stream; for libraries such as cuFFT",
           {"in"},
           {"out"},
           list_parameters<LaunchedSettings>(),
           {Backend::cuda, Backend::cpu}},
          {},
          find_launched,
          {}};
}

}  // namespace headrace::detail
