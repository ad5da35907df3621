find_path(HASTEN_ORT_INCLUDE onnxruntime_c_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session)
if(NOT HASTEN_ORT_INCLUDE)
  message(STATUS "ONNX Runtime's headers were not found, so its back end is left out. Set HASTEN_ORT_INCLUDE.")
  return()
endif()

hasten_add_backend(onnxruntime backend.cpp library.cpp program.cpp unknown_operators.cpp)
target_include_directories(hasten_onnxruntime SYSTEM PRIVATE ${HASTEN_ORT_INCLUDE})
