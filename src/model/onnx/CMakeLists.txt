target_sources(headrace_set_up PRIVATE import.cpp model_ports.cpp onnx_node.cpp)
