headrace_add_python_tests(cli HEADRACE_BIN=$<TARGET_FILE:headrace_cli>
                          HEADRACE_FORMATS=${HEADRACE_FORMATS}
                          HEADRACE_UCX=$<TARGET_EXISTS:headrace_ucx>)
