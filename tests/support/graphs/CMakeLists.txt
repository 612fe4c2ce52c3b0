# The fixture that builds a graph from text, and knows NumPy's answers for random ones.
headrace_add_fixture(graph_fixture graph_harness.cpp random_graph.cpp)

set(stages Affine Ripple Lookup Guard Prefix Mix Append Split Route Keep Select Digest Total Boxcar
  Cut Say)
list(TRANSFORM stages PREPEND headrace::test::)
headrace_add_stages(graph_fixture HEADERS stages.hpp STAGES ${stages})
set(stages Batch Weigh Stir StirByBroadcast StirSum Census96 Census1024 Reverse Dawdle)
list(TRANSFORM stages PREPEND headrace::test::)
headrace_add_stages(graph_fixture HEADERS deep_stages.hpp STAGES ${stages})
headrace_write_cases(graph_fixture graphs_cases.txt numpy reference.py)
