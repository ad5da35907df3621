find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_executable(hasten_cli
  arguments.cpp backends.cpp bench.cpp case_folder.cpp check.cpp compare.cpp elements.cpp inputs.cpp inspect.cpp json.cpp main.cpp
  progress_bar.cpp run.cpp terminal.cpp timing.cpp)
set_target_properties(hasten_cli PROPERTIES OUTPUT_NAME hasten)
target_compile_definitions(hasten_cli PRIVATE HASTEN_VERSION="${PROJECT_VERSION}")
target_link_libraries(hasten_cli PRIVATE hasten CLI11::CLI11 nlohmann_json::nlohmann_json)
add_dependencies(hasten_cli backends)

# These two hold large header-only libraries that run once. Optimising them would triple their compile time.
set_source_files_properties(arguments.cpp json.cpp PROPERTIES COMPILE_OPTIONS -O0)
