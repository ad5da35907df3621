find_package(GTest REQUIRED)

# One program for each folder of C++ tests.
foreach(suite base ir eval passes onnx runtime)
  file(GLOB sources CONFIGURE_DEPENDS ${suite}/*.cpp)
  if(sources)
    add_executable(${suite}_tests EXCLUDE_FROM_ALL ${sources})
    target_include_directories(${suite}_tests PRIVATE .)
    target_compile_options(${suite}_tests PRIVATE -O0)
    target_link_libraries(${suite}_tests PRIVATE hasten GTest::gtest_main)
    add_test(NAME ${suite} COMMAND ${suite}_tests)
  endif()
endforeach()
