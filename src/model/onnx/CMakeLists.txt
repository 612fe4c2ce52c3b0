target_sources(headrace_set_up PRIVATE attention.cpp classical.cpp control_flow.cpp convolutions.cpp
  element_wise.cpp import.cpp indexing.cpp matrices.cpp model_file.cpp model_ports.cpp movers.cpp normalisations.cpp onnx_node.cpp operator.cpp
  quantised.cpp recurrent.cpp reductions.cpp resize.cpp sequences.cpp spectra.cpp)

# protozero is only headers, so the core links nothing for it.
if(HEADRACE_ONNX)
  find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp)
endif()
if(HEADRACE_ONNX AND PROTOZERO_INCLUDE_DIR)
  target_sources(headrace_set_up PRIVATE read_onnx.cpp read_tensor.cpp)
  target_include_directories(headrace_set_up SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
else()
  headrace_note_missing(ONNX HEADRACE_ONNX libprotozero-dev)
  target_sources(headrace_set_up PRIVATE without_protozero.cpp)
endif()
