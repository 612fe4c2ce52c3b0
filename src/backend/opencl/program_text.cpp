// Generates the OpenCL C for a stage.
#include "backend/opencl/program_text.hpp"

#include <algorithm>
#include <array>

#include "backend/embedded_headers.hpp"
#include "backend/opencl/field_names.hpp"
#include "base/settings.hpp"

namespace headrace::detail::opencl {
namespace {

using Kind = Declare::Kind;

constexpr std::string_view body_mark = "#line 1 \"opencl\"\n";

struct Member {
  std::string name;
  Kind kind;
  Dtype dtype;
  u32 offset;
};

class Members final : public Declare {
 public:
  explicit Members(const BoundStage& stage) : object_(stage.values.object) {
    stage.code->declare(object_.data(), *this);
  }

  std::vector<Member> all;

 private:
  void visit(void* member, Kind kind, Dtype dtype, const Parameter& parameter) override {
    if (kind == Kind::ranges) return;
    all.push_back({parameter.name, kind, dtype, u32(static_cast<u8*>(member) - object_.data())});
  }

  std::vector<u8> object_;
};

std::vector<Member> members_of(const BoundStage& stage) { return Members(stage).all; }

std::string c_type(Dtype dtype) { return std::string(dtype_info(dtype).opencl_type); }

void check_types(const BoundStage& stage) {
  const auto check = [&](Dtype dtype) {
    if (!c_type(dtype).empty()) return;
    refuse(stage.vertex.name, "works in " + std::string(name_of(dtype)) +
                                  ", which OpenCL lacks; set its `backend` to cpu" +
                                  (dtype_info(dtype).is_complex ? "" : ", or convert to float32"));
  };
  for (const PortType& port : {stage.inputs[0], stage.outputs[0]}) {
    for (const Column& column : port.element.columns) check(column.dtype);
  }
  for (const Member& member : members_of(stage)) check(member.dtype);
}

// A field for each column, at the place that it has in C++.
std::string element_text(Element element, const std::string& name, FieldNames& names) {
  if (const std::optional<Dtype> number = dtype_of(element)) {
    return "typedef " + c_type(*number) + " " + name + ";\n";
  }
  std::ranges::sort(element.columns, {}, &Column::offset);
  std::string text = "typedef struct {\n";
  u64 at = 0;
  const auto pad_to = [&](u64 offset) {
    if (offset <= at) return;
    text += "  uchar headrace_" + number_text(at) + "[" + number_text(offset - at) + "];\n";
  };
  for (const Column& column : element.columns) {
    if (column.offset < at) continue;
    pad_to(column.offset);
    text += "  " + c_type(column.dtype) + " " + names.add(name, column.name) + ";\n";
    at = column.offset + size_of(column.dtype);
  }
  pad_to(element.bytes);
  return text + "} " + name + ";\n";
}

std::string parameters_text(const BoundStage& stage, FieldNames& names) {
  std::string fields;
  std::string reads;
  const auto assign = [&](const std::string& field, const std::string& value) {
    reads += "  parameters." + field + " = " + value + ";\n";
  };
  const auto stored = [](const std::string& type, u64 offset) {
    return "*(global const " + type + "*)(input + " + number_text(offset) + ")";
  };
  for (const auto& [given_name, kind, dtype, offset] : members_of(stage)) {
    const std::string name = names.add("Parameters", given_name);
    std::string type = kind == Kind::button ? "uint" : c_type(dtype);
    if (kind == Kind::limits) type = "Limits";
    if (kind == Kind::baseline) type = "Baseline";
    if (kind == Kind::gate) {
      type = "Gate";
      assign(name + ".set", stored("uchar", offset + offsetof(Gate, set)));
      assign(name + ".before", stored("uint", offset + offsetof(Gate, before)));
      assign(name + ".after", stored("uint", offset + offsetof(Gate, after)));
    } else if (kind == Kind::array) {
      const std::string pointer = "global const " + type + "*";
      type = "struct { " + pointer + " values; uint size; uint columns; }";
      assign(name + ".values", "(" + pointer + ")(input + " + stored("ulong", offset) + ")");
      assign(name + ".size", stored("uint", offset + offsetof(SentArray, size)));
      assign(name + ".columns", stored("uint", offset + offsetof(SentArray, columns)));
    } else {
      assign(name, stored(type, offset));
    }
    fields += "  " + type + " " + name + ";\n";
  }
  return "typedef struct {\n  uchar headrace_0;\n" + fields +
         "} Parameters;\n"
         "Parameters headrace_parameters(global const uchar* input) {\n"
         "  Parameters parameters;\n" +
         reads + "  return parameters;\n}\n";
}

// Puts in the text of each of Headrace's own files that a line includes.
std::string expanded(std::string_view text) {
  std::string whole;
  for (const std::string_view line : split(text, "\n")) {
    const std::span<const EmbeddedHeader> headers = embedded_headers();
    const auto header = std::ranges::find_if(headers, [&](const EmbeddedHeader& each) {
      return line.starts_with("#include <") && line.substr(10) == std::string(each.name) + ">";
    });
    whole += header != headers.end() ? expanded(header->text) : std::string(line) + "\n";
  }
  return whole;
}

bool has_word(std::string_view text, std::string_view word) {
  return std::ranges::count(split(text, " \t\n(){}[];,*"), word) != 0;
}

}  // namespace

std::vector<ArrayPlace> arrays_of(const BoundStage& stage) {
  std::vector<ArrayPlace> arrays;
  for (const Member& member : members_of(stage)) {
    if (member.kind == Kind::array) arrays.push_back({member.offset, size_of(member.dtype)});
  }
  return arrays;
}

std::string program_text(const BoundStage& stage, const DeviceFacts& device, u32 team,
                         bool resident) {
  check_types(stage);
  FieldNames names;
  std::string types = element_text(stage.inputs[0].element, "In", names);
  types += element_text(stage.outputs[0].element, "Out", names);
  types += parameters_text(stage, names);
  const std::string body = names.applied_to(expanded(stage.facts.opencl));
  const auto is_used = [&](const char* type) { return has_word(types + body, type); };
  if (!device.has_float64 &&
      std::ranges::any_of(std::array{"double", "Limits", "Baseline"}, is_used)) {
    refuse(stage.vertex.name, "works in float64, which " + device.name +
                                  " lacks; set its `backend` to cpu, or choose another `device`");
  }
  return std::string(device.has_float64 ? "#define HEADRACE_FLOAT64\n" : "") +
         "#define HEADRACE_TEAM " + number_text(team) + "\n#define HEADRACE_COUNT_VARIES " +
         (stage.facts.varies_in_count ? "1\n" : "0\n") +
         expanded("#include <headrace/detail/opencl/prelude.cl>") + names.definitions() + types +
         expanded("#include <headrace/detail/opencl/call.cl>") +
         expanded(resident ? "#include <headrace/detail/opencl/resident.cl>"
                           : "#include <headrace/detail/opencl/launched.cl>") +
         std::string(body_mark) + body;
}

// NVIDIA's compiler ignores `#line` in its messages.
std::string with_body_lines(std::string log, std::string_view text) {
  const auto before = u32(std::ranges::count(text.substr(0, text.find(body_mark)), '\n') + 1);
  constexpr std::string_view file = "<kernel>:";
  for (u64 at = log.find(file); at != std::string::npos; at = log.find(file, at + 1)) {
    const u64 first = at + file.size();
    const std::string digits = log.substr(first, log.find(':', first) - first);
    if (const u32 line = to_number<u32>(digits).value_or(0); line > before) {
      log.replace(at, file.size() + digits.size(), "opencl:" + number_text(line - before));
    }
  }
  return log;
}

std::string trial_text() { return expanded("#include <headrace/detail/opencl/trial.cl>"); }

}  // namespace headrace::detail::opencl
