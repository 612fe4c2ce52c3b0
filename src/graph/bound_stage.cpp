// Parses a node's settings into its stage's struct, and lists the stage's ports and parameters.
#include "graph/bound_stage.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <utility>

#include "base/settings.hpp"
#include "base/typed_array.hpp"

namespace headrace::detail {
namespace {

// An `Array` of any element, as the engine fills it in.
struct ArrayLayout {
  const void* values;
  u32 size;
  u32 columns;
};
static_assert(sizeof(ArrayLayout) == sizeof(Array<float>));

// Calls `use` with a member that is parsed and shown as a plain value.
template <class Use>
void with_plain_member(void* member, Declare::Kind kind, Dtype dtype, Use use) {
  switch (kind) {
    case Declare::Kind::truth: return use(*static_cast<bool*>(member));
    case Declare::Kind::limits: return use(*static_cast<Limits*>(member));
    case Declare::Kind::baseline: return use(*static_cast<Baseline*>(member));
    case Declare::Kind::gate: return use(*static_cast<Gate*>(member));
    case Declare::Kind::button: return use(*static_cast<Button*>(member));
    default: break;
  }
  with_type(dtype, [&](auto number) {
    std::memcpy(&number, member, sizeof number);
    if (kind == Declare::Kind::choice) {
      enum class Choice : u32 {} choice{u32(number)};
      use(choice);
      number = decltype(number)(choice);
    } else {
      use(number);
    }
    std::memcpy(member, &number, sizeof number);
  });
}

// The array has an owner.
void set_array(StageValues& values, void* member, const Parameter& parameter,
               const TypedArray& array) {
  const auto offset = u32(static_cast<u8*>(member) - values.object.data());
  const auto size = u32(array.count);
  const auto owned = std::make_shared<std::pair<std::span<const u8>, std::shared_ptr<const void>>>(
      std::span(address_of(array, 0), bytes_of(array)), array.owner);
  std::erase_if(values.arrays, [&](const auto& earlier) { return earlier.offset == offset; });
  values.arrays.push_back({offset, size, array.columns, parameter.along,
                           Bytes(owned, &owned->first), parameter.name, array.owner});
  const ArrayLayout layout{array.data, size, array.columns};
  std::memcpy(member, &layout, sizeof layout);
}

class Deriver final : public Derive {
 public:
  explicit Deriver(StageValues& values) : values_(values) {}

  u32 array_count = 0;

 private:
  void* make(void* member, Dtype dtype, u32 size, Along along, u32 columns) override {
    ++array_count;
    const u64 bytes = u64{size} * size_of(dtype);
    const Memory memory = values_.storage.allocate(bytes);
    std::memset(memory.get(), 0, bytes);
    set_array(values_, member, {.along = along},
              {dtype, memory.get(), size, columns, false, memory});
    return memory.get();
  }

  StageValues& values_;
};

class Setter final : public Declare {
 public:
  Setter(const BoundStage& stage, StageValues& values, Binder& binder, bool running)
      : stage_(stage), values_(values), binder_(binder), running_(running) {}

  u32 array_count = 0;
  bool has_ranges = false;
  bool is_live = false;
  std::vector<std::string> array_files;

 private:
  void visit(void* member, Kind kind, Dtype dtype, const Parameter& parameter) override {
    array_count += kind == Kind::array ? 1 : 0;
    has_ranges |= kind == Kind::ranges;
    is_live |= !parameter.fixed;
    binder_.with_setting(parameter, [&](const Value& value) {
      if (running_ && parameter.fixed) {
        refuse(stage_.vertex.name, std::string("`") + parameter.name +
                                       "` is fixed while running; start a new run to change it");
      }
      if (kind == Kind::ranges) {
        auto ranges = std::make_shared<std::vector<Range>>();
        parse(value, parameter, *ranges);
        values_.ranges = std::move(ranges);
      } else if (kind == Kind::array) {
        const ArraySetting array(stage_.vertex, parameter, value, stage_.load_array);
        array_files.insert(array_files.end(), array.files.begin(), array.files.end());
        set_array(values_, member, parameter, array.parsed(dtype, values_.storage));
      } else {
        with_plain_member(member, kind, dtype,
                          [&](auto& plain) { parse(value, parameter, plain); });
      }
    });
  }

  const BoundStage& stage_;
  StageValues& values_;
  Binder& binder_;
  bool running_;
};

class Lister final : public Declare {
 public:
  std::vector<ParameterInfo> parameters;

 private:
  void visit(void* member, Kind kind, Dtype dtype, const Parameter& parameter) override {
    Syntax syntax{"NUMBER,...|FILE", ""};
    if (kind == Kind::ranges) {
      syntax = syntax_of(Ranges{}, parameter);
    } else if (kind != Kind::array) {
      with_plain_member(member, kind, dtype,
                        [&](const auto& plain) { syntax = syntax_of(plain, parameter); });
    }
    parameters.push_back(info_of(parameter, std::move(syntax)));
    parameters.back().live = !parameter.fixed;
  }
};

// Where each parameter lies in a stage's struct, and what it holds there.
class Members final : public Declare {
 public:
  struct Member {
    Kind kind;
    Dtype dtype;
    Parameter parameter;
    u32 offset;
    u32 bytes = 0;
    std::string text = {};  // unless it is an array or ranges
  };

  Members(const StageCode& code, std::vector<u8> object) : object_(std::move(object)) {
    code.declare(object_.data(), *this);
  }

  std::map<std::string, Member> by_name;

 private:
  void visit(void* member, Kind kind, Dtype dtype, const Parameter& parameter) override {
    Member found{kind, dtype, parameter, u32(static_cast<u8*>(member) - object_.data())};
    if (kind == Kind::truth || kind == Kind::number || kind == Kind::choice) {
      found.bytes = size_of(dtype);
      found.text.assign(static_cast<char*>(member), found.bytes);
    } else if (kind != Kind::array && kind != Kind::ranges) {
      with_plain_member(member, kind, dtype, [&](const auto& plain) {
        found.bytes = sizeof plain;
        found.text = syntax_of(plain, parameter).default_text;
      });
    }
    by_name.emplace(parameter.name, found);
  }

  std::vector<u8> object_;
};

// Null if it is not set.
const StageValues::ArrayMember* array_at(const StageValues& values, u32 offset) {
  const auto found = std::ranges::find(values.arrays, offset, &StageValues::ArrayMember::offset);
  return found != values.arrays.end() ? &*found : nullptr;
}

bool are_equal(const StageValues::ArrayMember* a, const StageValues::ArrayMember* b) {
  if (a == nullptr || b == nullptr) return a == b;
  return a->columns == b->columns && std::ranges::equal(*a->bytes, *b->bytes);
}

bool have_equal_ranges(const StageValues& a, const StageValues& b) {
  if (!a.ranges || !b.ranges) return a.ranges == b.ranges;
  return std::ranges::equal(std::as_bytes(std::span(*a.ranges)),
                            std::as_bytes(std::span(*b.ranges)));
}

struct Ports final : PortLister {
  explicit Ports(const StageCode& code) { code.list_ports(*this); }

  void port(bool is_input, u32 element_bytes, const char* name) override {
    element = &(is_input ? inputs : outputs).emplace_back(PortType{name, {}}).element;
    element->bytes = element_bytes;
  }
  void column(const char* name, Dtype dtype, u32 offset) override {
    element->columns.push_back({name, dtype, offset});
  }

  std::vector<PortType> inputs;
  std::vector<PortType> outputs;
  Element* element = nullptr;
};

// Ports that the stage does not name are "in" and "out", or numbered where there may be several.
std::vector<PortType> named(std::vector<PortType> ports, const char* names, const std::string& stem,
                            bool numbered = false) {
  const std::vector<std::string_view> given = split(names, "|");
  for (u32 i = 0; i < ports.size(); ++i) {
    if (!ports[i].name.empty()) continue;
    const bool is_given = i < given.size() && !given[i].empty();
    ports[i].name = is_given ? std::string(given[i])
                             : stem + (numbered || ports.size() > 1 ? number_text(i) : "");
  }
  return ports;
}

std::vector<PortType> outputs_of(const StageCode& code, u32 count) {
  const StageFacts facts = code.facts();
  std::vector<PortType> outputs = Ports(code).outputs;
  if (facts.lists_outputs) outputs.assign(count, PortType(outputs[0]));
  return named(std::move(outputs), facts.output_names, "out", facts.lists_outputs);
}

std::vector<u8> fresh_object(const StageCode& code) {
  std::vector<u8> object(code.facts().bytes);
  code.construct(object.data());
  return object;
}

}  // namespace

ArraySetting::ArraySetting(const Graph::Vertex& vertex, const Parameter& declared,
                           const Value& setting, const ArrayLoader& load_array)
    : parameter(declared), numbers(setting) {
  if (!names_file(setting)) return;
  try {
    LoadedArray loaded = load_array(vertex, parameter, setting);
    numbers = std::move(loaded.numbers);
    files = {loaded.path};
  } catch (const NodeError& error) {
    refuse(vertex.name, std::string("`") + parameter.name + "` " + error.details().problem,
           setting.line);
  }
}

TypedArray ArraySetting::parsed(Dtype dtype, const ArrayStorage& storage) const try {
  return parse_array(numbers, parameter, dtype, storage);
} catch (Unparsable& fault) {
  if (!fault.value && !files.empty()) fault.value = files[0];
  throw;
}

std::vector<PortType> inputs_of(const StageCode& code) {
  return named(Ports(code).inputs, code.facts().input_names, "in");
}

BoundStage bind_stage(const Graph::Vertex& vertex, FoundCode found, std::optional<Dtype> sample,
                      ArrayLoader load_array) {
  const StageCode& code = *found.code;
  BoundStage stage;
  stage.vertex = {vertex.name, vertex.type, {}, vertex.folder, vertex.line};
  stage.code = found.code;
  stage.facts = code.facts();
  stage.source = std::move(found.source);
  if (stage.facts.is_generic) stage.sample = sample;
  stage.load_array = std::move(load_array);
  stage.values.object = fresh_object(code);

  stage.translate = std::move(found.translate);
  Graph::Vertex translated = vertex;
  if (stage.translate) translated.settings = stage.translate(vertex, false);
  Binder binder(translated);
  Setter setter(stage, stage.values, binder, false);
  code.declare(stage.values.object.data(), setter);
  stage.array_count = setter.array_count;
  stage.has_ranges = setter.has_ranges;
  stage.is_live = setter.is_live;
  stage.array_files = std::move(setter.array_files);
  stage.array_files.insert(stage.array_files.end(), found.files.begin(), found.files.end());
  stage.placement.parameters(binder);
  if (stage.has_ranges) stage.range_capacity.parameters(binder);
  if (!stage.source.path.empty()) binder.with_setting({"header"}, [](const Value&) {});
  binder.finish();
  stage.declared = stage.values;

  const u32 outputs = code.output_count(stage.values.object.data());
  if (outputs > max_output_ports) {
    refuse(vertex.name, "would have " + number_text(outputs) + " outputs; the limit is " +
                            number_text(max_output_ports));
  }
  stage.inputs = inputs_of(code);
  stage.outputs = outputs_of(code, outputs);
  return stage;
}

StageValues rebind(const BoundStage& stage, StageValues values, const Settings& settings) {
  Graph::Vertex vertex = stage.vertex;
  vertex.settings = settings;
  if (stage.translate) vertex.settings = stage.translate(vertex, true);
  Binder binder(vertex);
  Setter setter(stage, values, binder, true);
  stage.code->declare(values.object.data(), setter);
  binder.finish();
  return values;
}

StageValues with_live_values(const BoundStage& stage, const BoundStage& former,
                             const StageValues& live) {
  StageValues values = stage.declared;
  const Members before(*former.code, former.declared.object);
  const Members after(*stage.code, values.object);
  const auto is_unchanged = [&](const auto& entry) {
    const auto& [name, own] = entry;
    const auto found = before.by_name.find(name);
    if (found == before.by_name.end()) return false;
    const Members::Member& old = found->second;
    if (own.kind != old.kind || own.dtype != old.dtype) return false;
    if (own.kind == Declare::Kind::ranges)
      return have_equal_ranges(stage.declared, former.declared);
    if (own.kind != Declare::Kind::array) return own.text == old.text;
    return are_equal(array_at(stage.declared, own.offset), array_at(former.declared, old.offset));
  };
  const bool may_keep_arrays =
      !stage.source.has_linked_arrays || std::ranges::all_of(after.by_name, is_unchanged);
  for (const auto& entry : after.by_name) {
    if (!is_unchanged(entry)) continue;
    const Members::Member& own = entry.second;
    const u32 offset = before.by_name.at(entry.first).offset;
    const StageValues::ArrayMember* array = array_at(live, offset);
    if (own.kind == Declare::Kind::ranges) {
      values.ranges = live.ranges;
    } else if (own.kind != Declare::Kind::array) {
      std::memcpy(&values.object[own.offset], &live.object[offset], own.bytes);
    } else if (array != nullptr && may_keep_arrays) {
      set_array(
          values, &values.object[own.offset], own.parameter,
          {own.dtype, array->bytes->data(), array->size, array->columns, false, array->owner});
    }
  }
  return values;
}

u32 derive_arrays(const BoundStage& stage, StageValues& values, RecordShape input) {
  Deriver deriver(values);
  stage.code->derive(values.object.data(), input, deriver);
  return deriver.array_count;
}

NodeTypeInfo info_of(const std::string& name, const StageCode& code) {
  std::vector<u8> object = fresh_object(code);
  Lister lister;
  code.declare(object.data(), lister);
  NodeTypeInfo info{name, code.facts().help, {}, {}, std::move(lister.parameters)};
  info.backends = {Backend::cuda, Backend::cpu};
  if (code.facts().opencl != nullptr) info.backends.push_back(Backend::opencl);
  if (code.facts().is_cuda_only) info.backends = {Backend::cuda};
  for (const PortType& port : inputs_of(code)) info.inputs.push_back(port.name);
  for (const PortType& port : outputs_of(code, code.output_count(object.data()))) {
    info.outputs.push_back(port.name);
  }
  return info;
}

}  // namespace headrace::detail
