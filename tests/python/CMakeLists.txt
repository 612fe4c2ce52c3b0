if(HEADRACE_TOOLS)
  set(command HEADRACE_BIN=$<TARGET_FILE:headrace_cli>)
endif()
headrace_add_python_tests(python PYTHONPATH=${PROJECT_BINARY_DIR}/python ${command}
                          HEADRACE_UCX=$<TARGET_EXISTS:headrace_ucx>
                          HEADRACE_WRITE_NETWORK=$<TARGET_FILE:write_network>)
