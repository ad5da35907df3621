file(GLOB sources CONFIGURE_DEPENDS *.cpp)
hasten_add_test(cuda ${sources})
target_link_libraries(cuda_tests PRIVATE cuda_compiler)
