// Reads a TensorProto, whose values may lie in a file beside the model.
#pragma once

#include <protozero/pbf_reader.hpp>

#include "model/onnx/graph.hpp"

namespace headrace::detail::model {

// protozero only asserts that a field has the encoding that its reader expects.
inline protozero::pbf_reader& as(protozero::pbf_wire_type type, protozero::pbf_reader& field) {
  if (field.wire_type() != type) throw protozero::unknown_pbf_wire_type_exception();
  return field;
}

inline std::string_view bytes_in(protozero::pbf_reader& field) {
  const protozero::data_view view =
      as(protozero::pbf_wire_type::length_delimited, field).get_view();
  return {view.data(), view.size()};
}

inline protozero::pbf_reader message_in(protozero::pbf_reader& field) {
  const std::string_view bytes = bytes_in(field);
  return {bytes.data(), bytes.size()};
}

inline i64 integer_in(protozero::pbf_reader& field) {
  return as(protozero::pbf_wire_type::varint, field).get_int64();
}

// These append a repeated field's values, which may be packed or come one by one.
void add_integers(protozero::pbf_reader& field, std::vector<i64>& to);
void add_floats(protozero::pbf_reader& field, std::vector<double>& to);

class TensorReader {
 public:
  TensorReader(std::string folder, std::vector<std::string>& data_files)
      : folder_(std::move(folder)), data_files_(data_files) {}

  // With its name. Throws `ModelError`, or one of protozero's exceptions.
  std::pair<std::string, OnnxTensor> read(protozero::pbf_reader message);
  // Of all tensors so far.
  u64 values() const { return values_; }
  u64 bytes() const { return bytes_; }

 private:
  std::string read_external(const std::map<std::string, std::string>& entries, u64 bytes);

  std::string folder_;
  std::vector<std::string>& data_files_;
  u64 values_ = 0;
  u64 bytes_ = 0;
};

}  // namespace headrace::detail::model
