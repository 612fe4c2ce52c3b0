if(HEADRACE_TOOLS)
  set(command HEADRACE_BIN=$<TARGET_FILE:headrace_cli>)
endif()
if(TARGET mock_driver)
  set(mock HEADRACE_MOCK_DRIVER=$<TARGET_FILE_DIR:mock_driver>)
endif()
headrace_add_python_tests(python PYTHONPATH=${PROJECT_BINARY_DIR}/python ${command} ${mock}
                          HEADRACE_UCX=$<TARGET_EXISTS:headrace_ucx>
                          HEADRACE_WRITE_NETWORK=$<TARGET_FILE:write_network>)
