# Writes OUTPUT: the C++ that holds the text of each file in FOLDER.
file(GLOB headers RELATIVE ${FOLDER} ${FOLDER}/*.cuh)
set(rows "")
foreach(name ${headers})
  file(READ ${FOLDER}/${name} text)
  string(APPEND rows "{\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"backends/cuda/run/compiler.h\"
std::span<const hasten::cuda::EmbeddedFile> hasten::cuda::kernel_headers() {
static constexpr EmbeddedFile files[] = {\n${rows}};
return files;
}\n")
