// Writes a network as an ONNX file, in the form that PyTorch exports.
#pragma once

#include <string>

#include "network_records.hpp"

namespace headrace::bench {

// The model takes "x" and gives "y". One with an LSTM also has the tensors of `lstm_state`.
std::string onnx_file_of(const NetworkRecords& network);

inline constexpr const char* lstm_state = "h=h_out,c=c_out";

}  // namespace headrace::bench
