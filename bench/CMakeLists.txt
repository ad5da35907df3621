add_executable(decode_steps decode_steps.cpp)
target_link_libraries(decode_steps PRIVATE hasten)
add_dependencies(decode_steps backends)
